"""Messages and progress bars. They go to standard error, which leaves standard output to results."""

import logging
import sys

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

log = logging.getLogger("zipa")
_console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _console.print(self.format(record))


def show_messages(level: int = logging.INFO) -> None:
    """Print the package's log, above any progress bar."""
    log.handlers = [_Handler()]
    log.propagate = False
    log.setLevel(level)


def shows_progress() -> bool:
    """Bars are drawn only on a terminal, and only where messages are shown."""
    return _console.is_terminal and log.isEnabledFor(logging.INFO)


def progress_bar(shown: bool = True) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        console=_console,
        refresh_per_second=2,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not (shown and shows_progress()),
    )
