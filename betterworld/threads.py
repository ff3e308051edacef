"""Map a function over batches of rows in a thread pool, within this process's CPU limit."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Protocol, TypeVar

import polars as pl

T = TypeVar("T")
R = TypeVar("R")

_MOST_PARTS_AT_ONCE = 8


class Mapper(Protocol):
    """Applies a function to each item, somewhere, and yields the results in order."""

    def __call__(self, function: Callable[[T], R], items: Iterable[T], /) -> Iterator[R]: ...


def cpu_limit() -> int:
    """How many processors this process may use.

    polars sizes its pool by the container's CPU quota and the process's affinity, or else by
    POLARS_MAX_THREADS. `os.cpu_count` and OpenMP count the whole machine.
    """
    return pl.thread_pool_size()


def lightgbm_threads() -> int:
    """The threads for one LightGBM fit: `cpu_limit`, or fewer if OMP_NUM_THREADS says so."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(cpu_limit(), max(int(asked), 1)) if asked.isdecimal() else cpu_limit()


def in_threads(function: Callable[[T], R], items: Iterable[T], /) -> Iterator[R]:
    """Map a function over items in a thread pool, in order, holding only a few items at a time."""
    items = iter(items)
    if len(first := list(islice(items, 2))) < 2:
        yield from map(function, first)  # Starting a thread can cost more than one item does.
        return
    items, threads = chain(iter(first), items), min(cpu_limit(), _MOST_PARTS_AT_ONCE)
    del first
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
