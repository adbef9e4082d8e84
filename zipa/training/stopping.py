"""Signals that ask a run to save and stop."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker

STOP_SIGNALS = [signal.SIGTERM, signal.SIGINT]
if hasattr(signal, "SIGUSR1"):  # a scheduler's warning that time is nearly up. Windows has no such signal
    STOP_SIGNALS.append(signal.SIGUSR1)


@contextmanager
def on_stop_signal(action: Callable[[], object]) -> Iterator[None]:
    """Call `action` instead of dying. A second Ctrl-C interrupts as usual."""

    def handle(number: int, _frame: object) -> None:
        if number == signal.SIGINT:
            signal.signal(number, signal.default_int_handler)
        action()

    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handle) for number in STOP_SIGNALS if in_main_thread}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def ignore_stop_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def shield_resource_tracker() -> None:
    """Call before spawning. Python's tracker ignores SIGINT and SIGTERM, but SIGUSR1 to the whole job would kill it."""
    if sys.platform != "win32":
        previous = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])  # it inherits the mask
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


class _Stopped(BaseException):
    """Not an `Exception`, which libraries would catch."""


def unless_stopped(action: Callable[[], object], stop_requested: threading.Event) -> None:
    """Run `action`, but give it up at once if a signal comes."""

    def give_up() -> None:
        stop_requested.set()
        raise _Stopped

    with suppress(_Stopped), on_stop_signal(give_up):
        if not stop_requested.is_set():
            action()
