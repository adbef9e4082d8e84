"""What every way of finding pronunciations offers."""

import importlib.util
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from zipa.errors import ZipaError
from zipa.extras import how_to_install


class Pronunciation(NamedTuple):
    ipa: str
    phones: tuple[str, ...] = ()
    """Where a dictionary divides it. Otherwise a phone is a letter with its marks, or letters that are tied."""


class Method(Protocol):
    name: str
    """What reports call it, with its version. It changes when its output would."""

    def __call__(self, words: Sequence[str]) -> dict[str, Pronunciation]:
        """For those words that it knows."""


class Unavailable(ZipaError):
    """A method needs something that has not been installed."""


def require_package(name: str) -> None:
    """Raise `Unavailable` if it is not installed. It is not imported."""
    if not importlib.util.find_spec(name):
        raise Unavailable(how_to_install(ModuleNotFoundError(name=name)))


def joined(parts: Sequence[Pronunciation]) -> Pronunciation:
    """Several words as one pronunciation."""
    return Pronunciation(" ".join(part.ipa for part in parts), tuple(phone for part in parts for phone in part.phones))
