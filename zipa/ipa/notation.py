"""Marks that people use in more than one way, and the settings that say which is meant."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from zipa.errors import ZipaError, some, unknown

CHOICES = {
    "question": ("glottal", "punctuation"),
    "apostrophe": ("glottal", "stress"),
    "exclamation": ("click", "punctuation"),
    "bar": ("boundary", "click"),
    "digits": ("chao", "drop"),
    "optional": ("keep", "drop"),
    "brackets": ("notes", "speech"),
    "markers": ("notes", "speech"),
    "letters": ("ipa", "mixed", "americanist"),
}


@dataclass(frozen=True)
class Notation:
    """Each is one of its `CHOICES`. Where it is None, a mark's place in its word decides, and the guess is reported."""

    question: str | None = None
    apostrophe: str | None = None
    exclamation: str | None = None
    bar: str | None = None
    digits: str | None = None
    optional: str | None = None
    brackets: str | None = None
    markers: str | None = None
    letters: str | None = None

    @classmethod
    def of(cls, settings: Iterable[str]) -> "Notation":
        """From words such as `question=glottal`."""
        chosen = {}
        for setting in settings:
            name, _, value = setting.strip().lower().partition("=")
            if name not in CHOICES:
                raise unknown("notation setting", name, CHOICES)
            if value not in CHOICES[name]:
                raise ZipaError(f"the notation setting '{name}' takes {' or '.join(CHOICES[name])}")
            chosen[name] = value
        return cls(**chosen)


GUESSED = Notation()
STORED = Notation(markers="speech")
"""For labels and models' output, in which `pau` can only be a word."""
_HINT = "; --notation "


def guess(what: str, setting: str) -> str:
    """The heading under which a guess is counted. It names the setting that decides."""
    return f"{what}{_HINT}{setting}={'|'.join(CHOICES[setting])} decides"


def change_lines(changes: Mapping[str, int], heading: str) -> list[str]:
    """For the terminal: a line for each kind of guess, and one for all other changes."""
    guesses = [name.replace(_HINT, f" ×{count}{_HINT}") for name, count in changes.items() if _HINT in name]
    others = [f"{name} ×{count}" for name, count in Counter(changes).most_common() if _HINT not in name]
    return [*guesses, f"{heading}: {some(others, 15)}"] if others else guesses


def is_guess(heading: str) -> bool:
    return _HINT in heading
