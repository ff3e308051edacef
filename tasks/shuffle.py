"""A shuffle, as in MapReduce: regroup rows from many files, and send each row's result back.

Each file of rows (a part) sends them to blocks, each of which one task can hold. The rows travel
through the workspace's files, and the flow's own process learns only where in those they lie.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from betterworld.core.arrays import Ints
from betterworld.store.files import StoredFile
from betterworld.store.workspace import Workspace

T = TypeVar("T")
R = TypeVar("R")

_Index = dict[int, tuple[int, int, int]]
"""Where each frame starts and stops in a file, and its number of rows."""
_ORDER = -1
"""In a part's index, the frame that holds the order in which its rows were sent."""


@dataclass(frozen=True, slots=True)
class _Stretch:
    """A frame that is stored between two offsets of a file."""

    file: StoredFile
    start: int
    stop: int
    rows: int

    def read(self) -> pl.DataFrame:
        return pl.read_ipc_stream(self.file.read(self.start, self.stop))


@dataclass(frozen=True)
class Block:
    """The rows shuffled to one destination, keyed by the number of the file that sent them."""

    stretches: dict[int, _Stretch]

    def read(self) -> pl.DataFrame:
        """The rows, in the table's order."""
        return pl.concat(stretch.read() for stretch in self.stretches.values())


@dataclass(frozen=True)
class Answers:
    """The per-row results that a shuffle sends back to one source file of rows."""

    stretches: list[_Stretch]
    order: _Stretch | None

    def read(self) -> pl.DataFrame:
        """A row for each row of the part, in the part's order."""
        answers = pl.concat(stretch.read() for stretch in self.stretches)
        return answers[self.order.read().to_series()] if self.order else answers


class Shuffle:
    """Regroups rows from many files (parts) into `blocks`; `answer` sends per-row results back.

    `addressed` gives a row for each row of a part, and the number of the block that it goes to.
    """

    def __init__(
        self,
        work: Workspace,
        addressed: Callable[[T], tuple[pl.DataFrame, Ints]],
        parts: Sequence[T],
    ) -> None:
        self._work = work.near_files()
        sent = self._work.map_and_put(partial(_sent, addressed), parts)
        received: dict[int, dict[int, _Stretch]] = defaultdict(dict)
        for part, (digest, index) in enumerate(sent):
            for block, stretch in self._stretches(digest, index).items():
                received[block][part] = stretch
        self._parts, self._orders = len(parts), received.pop(_ORDER, {})
        self.blocks = [Block(received[block]) for block in sorted(received)]

    def answer(
        self, function: Callable[[T], tuple[pl.DataFrame, R]], items: Sequence[T]
    ) -> tuple[list[Answers], list[R]]:
        """Run `function` on each block; return row results by source file, and block summaries.

        There is one item for each block, and `function` gives a row for each of the block's rows.
        """
        senders = ({part: s.rows for part, s in block.stretches.items()} for block in self.blocks)
        tasks = zip(items, senders, strict=True)
        answers = [Answers([], self._orders.get(part)) for part in range(self._parts)]
        summaries = []
        for digest, (index, summary) in self._work.map_and_put(partial(_answered, function), tasks):
            for part, stretch in self._stretches(digest, index).items():
                answers[part].stretches.append(stretch)
            summaries.append(summary)
        return answers, summaries

    def _stretches(self, digest: str, index: _Index) -> dict[int, _Stretch]:
        file = self._work.file(digest)
        return {key: _Stretch(file, *place) for key, place in index.items()}


def _sent(addressed: Callable[[T], tuple[pl.DataFrame, Ints]], part: T) -> tuple[bytes, _Index]:
    rows, block = addressed(part)
    if block.min() == block.max():
        return _packed({int(block[0]): rows})
    # numpy sorts 16-bit numbers in one pass.
    order = np.argsort(block.astype(np.uint16), kind="stable")
    sent_as = np.empty(len(order), np.uint32)
    sent_as[order] = np.arange(len(order))
    sizes = {number: size for number, size in enumerate(np.bincount(block).tolist()) if size}
    return _packed({**_cut(rows[order], sizes), _ORDER: pl.DataFrame({"sent_as": sent_as})})


def _answered(
    function: Callable[[T], tuple[pl.DataFrame, R]], task: tuple[T, dict[int, int]]
) -> tuple[bytes, tuple[_Index, R]]:
    item, senders = task
    answers, summary = function(item)
    content, index = _packed(_cut(answers, senders))
    return content, (index, summary)


def _cut(rows: pl.DataFrame, sizes: dict[int, int]) -> dict[int, pl.DataFrame]:
    bounds = pairwise(accumulate(sizes.values(), initial=0))
    return {key: rows[start:stop] for key, (start, stop) in zip(sizes, bounds, strict=True)}


def _packed(frames: dict[int, pl.DataFrame]) -> tuple[bytes, _Index]:
    # In the oldest form, a slice of a text column leaves the other rows' text behind.
    form = pl.CompatLevel.oldest()
    contents = [f.write_ipc_stream(None, compat_level=form).getvalue() for f in frames.values()]
    bounds = pairwise(accumulate(map(len, contents), initial=0))
    places = zip(frames.items(), bounds, strict=True)
    return b"".join(contents), {key: (*bound, frame.height) for (key, frame), bound in places}
