"""Limiting a search to the phones of one language."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zipa.errors import ZipaError, some
from zipa.files import read_text
from zipa.ipa.normalise import FULL, Style, normalise, segment
from zipa.ipa.notes import marker_in
from zipa.ipa.symbols import DIACRITICS, LETTERS, MARKS, TIE, describe
from zipa.ipa.tokens import BLANK, WORD_START, TokenList
from zipa.ipa.transcript import read_phone

BARRED = -1
_STYLE = Style(tones=True, stacked_diacritics=True)
MOST_LETTERS = 3
_MOST_MARKS = 5
_LOOSE_TIE = re.compile(f"^{TIE}|{TIE}[{MARKS}]*$")
"""It would join a phone to its neighbour."""
_HEADING = re.compile(r"ipa|(phone|phoneme|segment|symbol)s?|inventory", re.I)


class Automaton(NamedTuple):
    """The token sequences that a search may write. It starts in state 0."""

    moves: np.ndarray
    """(state, token): the next state, or `BARRED`. The blank changes nothing."""
    whole: np.ndarray
    """(state): whether the sequence may end here, which is when it is not in the middle of a phone."""

    @classmethod
    def unlimited(cls, token_count: int) -> Automaton:
        return cls(np.zeros((1, token_count), np.int64), np.ones(1, bool))


def read_inventory(path: Path) -> list[str]:
    """Read phones separated by spaces, commas, semicolons or line ends. `#` starts a comment."""
    lines = [re.findall(r'[^\s,;"]+', line.partition("#")[0]) for line in read_text(path).splitlines()]
    heading = next((i for i, line in enumerate(lines) if len(line) == 1 and _HEADING.fullmatch(line[0])), -1)
    if any(all(len(phone) == 1 for phone in line) for line in lines[: max(heading, 0)] if line):
        heading = -1  # phones above it: this is no heading, and it will be reported
    return [phone for line in lines[heading + 1 :] for phone in line]


def inventory_phones(written: Iterable[str]) -> tuple[str, ...]:
    """In IPA, without the markers for pauses and noise that aligners list among their phones."""
    return tuple(read_phone(phone) for phone in written if not marker_in(phone))


def inventory_automaton(phones: Iterable[str], tokens: TokenList) -> Automaton:
    """Allow exactly the sequences of tokens that spell a string of whole `phones`."""
    written = _untied_spellings(tokens)
    complete = _checked_spellings(phones, written)
    prefixes = {way[:end] for way in complete for end in range(1, len(way) + 1)}

    def after(state: frozenset[str], text: str) -> frozenset[str]:
        """A state holds each way to read the unfinished phone; an empty string means that a new one may begin."""
        for character in text:
            longer = {begun + character for begun in state} & prefixes
            state = frozenset(longer | ({""} if longer & complete else set()))
        return state

    states, moves = [frozenset({""})], []
    numbers = {states[0]: 0}
    for state in states:  # grows as new states are found
        row = [BARRED] * len(tokens)
        for token, text in enumerate(written):
            silent = token == BLANK or (not text and WORD_START in tokens.symbols[token] and "" in state)
            if (text or silent) and (following := after(state, text)):
                if following not in numbers:
                    numbers[following] = len(states)
                    states.append(following)
                row[token] = numbers[following]
        moves.append(row)
    return Automaton(np.array(moves, np.int64), np.array(["" in state for state in states]))


def inventory_spellings(phones: Iterable[str], tokens: TokenList) -> list[str]:
    """The texts in which the tokens can write one of the `phones`, with ties and without. Normal forms come first."""
    untied = _untied_spellings(tokens)
    pieces: dict[str, set[str]] = {}
    for plain, spelling in zip(untied, tokens.spellings, strict=True):
        pieces.setdefault(plain, set()).add(spelling)

    def texts(rest: str) -> set[str]:
        if not rest:
            return {""}
        firsts = ((piece, rest[end:]) for end in range(1, len(rest) + 1) for piece in pieces.get(rest[:end], ()))
        return {piece + text for piece, later in firsts for text in texts(later)}

    found: set[str] = set()
    for way in _checked_spellings(phones, untied):
        found |= {text for text in texts(way) if not _LOOSE_TIE.search(text)}
        if TIE in tokens.spellings and all(_can_spell(part, set(tokens.spellings)) for part in segment(way)):
            found.add(TIE.join(segment(way)))
    return sorted(found, key=lambda text: (normalise(text, FULL).text != text, text))


def _untied_spellings(tokens: TokenList) -> list[str]:
    return [normalise(spelling, _STYLE).text for spelling in tokens.spellings]


def _checked_spellings(phones: Iterable[str], written: list[str]) -> set[str]:
    """The spellings of all the phones. Each phone must have one that tokens which are `written` so can make."""
    spellings = {phone: _spellings(phone) for phone in phones}
    if not spellings:
        raise ZipaError("the inventory has no phones")
    unwritable = [phone for phone, ways in spellings.items() if not any(_can_spell(way, set(written)) for way in ways)]
    if unwritable:
        raise ZipaError(f"the model cannot write these phones of the inventory: {some(unwritable, 50)}")
    return {way for ways in spellings.values() for way in ways}


def _spellings(phone: str) -> set[str]:
    """A phone in normal form, and with its last letter's diacritics in any order."""
    text, _, foreign = normalise(phone, _STYLE)
    if foreign:
        raise ZipaError(f"'{phone}' in the inventory is not IPA: {some([describe(c) for c in foreign])}")
    stem = text.rstrip(DIACRITICS)
    if LETTERS.isdisjoint(text) or len(segment(text)) > MOST_LETTERS or len(text) - len(stem) > _MOST_MARKS:
        raise ZipaError(f"'{phone}' in the inventory is not one phone")
    return {stem + "".join(marks) for marks in itertools.permutations(text[len(stem) :])}


def _can_spell(text: str, pieces: set[str]) -> bool:
    return not text or any(text[:end] in pieces and _can_spell(text[end:], pieces) for end in range(1, len(text) + 1))
