"""Messages and progress bars. They go to standard error, which leaves standard output to results."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from zipa.escaping import as_utf8

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger("zipa")


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar replaces the stream with one that prints above it.
        print(as_utf8(self.format(record)) + "\n", end="", file=sys.stderr, flush=True)


def show_messages(level: int = logging.INFO) -> None:
    """Print the package's log. Only commands call this: a program that imports zipa sets up its own logging."""
    log.handlers = [_Handler()]
    log.propagate = False
    log.setLevel(level)


def shows_progress() -> bool:
    """Bars are drawn only on a terminal, and only where messages are shown."""
    return log.isEnabledFor(logging.INFO) and sys.stderr is not None and sys.stderr.isatty()


class HiddenBar:
    """Stands in for rich's `Progress` where nothing is drawn, so that rich is not imported."""

    disable = True

    def __enter__(self) -> Self:
        return self

    def track[T](self, items: Iterable[T], *_: object, **__: object) -> Iterable[T]:
        return items

    def _ignore(self, *_: object, **__: object) -> Any:
        return None

    __exit__ = start = stop = add_task = advance = update = _ignore


def progress_bar(shown: bool = True) -> Progress | HiddenBar:
    if not (shown and shows_progress()):
        return HiddenBar()

    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True),
        refresh_per_second=2,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
