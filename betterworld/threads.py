"""Map a function over batches of rows in a thread pool, within this process's CPU limit."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import chain, islice
from typing import Protocol, TypeVar

import polars as pl

T = TypeVar("T")
R = TypeVar("R")

_MOST_PARTS_AT_ONCE = 8
_NAME = "betterworld-parts"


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
    # One item is not worth a thread, and a thread of the pool must never wait for the pool.
    if len(first := list(islice(items, 2))) < 2 or _is_in_pool():
        yield from map(function, chain(first, items))
        return
    items, threads = chain(iter(first), items), min(cpu_limit(), _MOST_PARTS_AT_ONCE)
    del first
    pool, pending = _pool(threads, os.getpid()), deque[Future[R]]()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield _first_result(pending)
        while pending:
            yield _first_result(pending)
    finally:
        wait(() if _is_in_pool() else pending)


def _is_in_pool() -> bool:
    return threading.current_thread().name.startswith(_NAME)


def _first_result(pending: deque[Future[R]]) -> R:
    """Wait for the oldest task. It stays in the queue until it is done, in case of Ctrl-C."""
    wait([pending[0]])
    return pending.popleft().result()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """The process's one pool. New threads for each pass would each keep memory of their own in
    glibc's allocator, which doubled a large run's peak."""
    return ThreadPoolExecutor(threads, _NAME)
