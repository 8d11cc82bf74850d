"""A progress bar that appears only once a fit has run for a while."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

DELAY = 1.0  # Seconds before the bar appears.


@dataclass
class _Progress:
    due: float
    bar: Any = None


_current: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def showing_progress(enabled: bool) -> Iterator[None]:
    """Let each `tick` in this thread move a bar."""
    progress = _Progress(time.monotonic() + DELAY)
    token = _current.set(progress if enabled else None)
    try:
        yield
    finally:
        _current.reset(token)
        if progress.bar is not None:
            progress.bar.close()


def tick(stage: str, gap: float | None = None) -> None:
    """Report one step of work."""
    progress = _current.get()
    if progress is None or time.monotonic() < progress.due:
        return
    if progress.bar is None:
        from tqdm import tqdm

        progress.bar = tqdm(desc="Fitting", unit=" steps")
    progress.bar.set_postfix_str(stage if gap is None else f"{stage}, gap {gap:.1e}", refresh=False)
    progress.bar.update()
