"""Spreads work over a few threads. It helps because numpy releases Python's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_WORKERS = min(os.cpu_count() or 1, 4)
_LEAST_SIZE = 4096  # Below it, handing an item to a thread costs more than it saves.


def map_in_threads(
    function: Callable[[T], R], items: Iterable[T], *, size: Callable[[T], int]
) -> Iterator[R]:
    """The results in order. Few items are taken ahead, so that they need not fit in memory."""
    with ThreadPoolExecutor(_WORKERS) as pool:
        running: deque[Future[R]] = deque()
        for item in items:
            is_large = size(item) >= _LEAST_SIZE
            if is_large:
                running.append(pool.submit(function, item))
            while len(running) > (_WORKERS if is_large else 0):
                yield running.popleft().result()
            if not is_large:
                yield function(item)
        for future in running:
            yield future.result()
