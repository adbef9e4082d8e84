"""Errors that a user can put right. The command line shows each as one line."""

import difflib
from collections.abc import Iterable, Sequence
from enum import IntEnum

UNREADABLE = "unreadable audio"
"""The reason under which reports count an `AudioError`."""
HELD_OUT = "also in a held-out set"
"""The reason under which reports count training audio that is in a dev or test set too."""


class Status(IntEnum):
    """Exit statuses."""

    OK = 0
    SOME_FAILED = 1
    WRONG_CALL = 2
    CRASHED = 70
    STOPPED_EARLY = 75
    INTERRUPTED = 130


class ZipaError(Exception):
    """A wrong call, or input that cannot be used."""


class AudioError(ZipaError):
    """One recording cannot be read. A job over many recordings counts it and goes on."""


class LabelError(ZipaError):
    """One transcript cannot be turned into a label. `reason` is the heading it is counted under."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason


def unknown(kind: str, name: str, valid: Iterable[str]) -> ZipaError:
    """The error for a misspelt name, which offers the nearest valid one."""
    (nearest,) = difflib.get_close_matches(name, list(valid), n=1, cutoff=0)
    return ZipaError(f"unknown {kind} '{name}'; did you mean '{nearest}'?")


def some(names: Sequence[str], most: int = 10) -> str:
    """List `names` in a message without flooding it."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def first_words(error: BaseException) -> str:
    """The start of another library's message, on one line."""
    return " ".join(str(error).split())[:200] or type(error).__name__
