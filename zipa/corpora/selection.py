"""Part of a corpus: some of its languages or speakers, and so many utterances of each speaker."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from zipa.corpora.base import Dropped, Items, Utterance
from zipa.files import digest
from zipa.ipa.languages import language_code


@dataclass(frozen=True)
class Selection:
    only: tuple[str, ...] = ()
    """Shell patterns for a language's code, a speaker's name or an id. With none, everything is taken."""
    without: tuple[str, ...] = ()
    """Patterns for what to leave out, even if `only` names it."""
    cuts_per_speaker: int | None = None
    """The most in each split. Where speakers are unknown, a language counts as one."""

    def of(self, items: Iterable[Utterance | Dropped], split: str | None = None, pool: bool = False) -> Items:
        """What is not selected is not reported as dropped either.

        Args:
            split: The one split into which everything will go, if there is one.
            pool: Speech without text is wanted, so the cap applies to that too, and separately.
        """
        taken = filter(self._takes, items)
        return taken if self.cuts_per_speaker is None else _capped(list(taken), self.cuts_per_speaker, split, pool)

    def _takes(self, item: Utterance | Dropped) -> bool:
        if not (self.only or self.without):
            return True
        speech = _speech(item)
        names = [language_code(item.language), item.id]
        if speech and speech.speaker:
            names.append(speech.speaker)
        return (not self.only or _matches(names, self.only)) and not _matches(names, self.without)


def _speech(item: Utterance | Dropped) -> Utterance | None:
    return item if isinstance(item, Utterance) else item.speech


def _matches(names: list[str], patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _capped(items: list[Utterance | Dropped], most: int, split: str | None, pool: bool) -> Items:
    """The ids decide, so a higher cap keeps all that a lower one does."""
    groups: dict[tuple[str, str, bool], list[int]] = defaultdict(list)
    for number, item in enumerate(items):
        has_text = isinstance(item, Utterance)
        if (speech := _speech(item)) and (has_text or pool):
            groups[split or speech.split, speech.speaker or speech.language, has_text].append(number)
    surplus: set[int] = set()
    for numbers in groups.values():
        numbers.sort(key=lambda number: digest(items[number].id))
        surplus.update(numbers[most:])
    return (item for number, item in enumerate(items) if number not in surplus)
