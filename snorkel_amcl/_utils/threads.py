"""Work on blocks of rows in a few threads. NumPy and SciPy release the GIL."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 4  # Each holds a block in memory, and more would only wait for the GIL.
_LEAST_ITEMS = 6  # Fewer blocks are done before threads have paid for their start.


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `work(item)` for each item, in order, so the first error raised is the first item's."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS) if len(items) >= _LEAST_ITEMS else 1
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, items)


class _OneBlasThread(ContextDecorator):
    """Holds BLAS to one thread while any of our threads is inside.

    Our products are small and many. BLAS threads gain nothing on them, and when another process
    has a core they wait for each other, which can make a fit a hundred times slower.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0
        self._pools: Any = None
        self._n_modules = 0  # How many modules there were when the pools were looked up.
        self._limits: list[Any] = []

    def __enter__(self) -> None:
        with self._lock:
            # Looking is slow, and a new pool comes only with a new module.
            if imported := self._n_modules != len(sys.modules):
                self._n_modules = len(sys.modules)
                self._pools = ThreadpoolController().select(user_api="blas")
            if imported or not self._inside:
                self._limits.append(self._pools.limit(limits=1))
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            while self._limits and not self._inside:
                self._limits.pop().restore_original_limits()


one_blas_thread = _OneBlasThread()
