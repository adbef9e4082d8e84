"""What a transcript holds beside speech: notes in brackets, and the markers of corpora and aligners."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from zipa.ipa.notation import Notation, guess
from zipa.ipa.symbols import LETTERS

_UNKNOWN_SPEECH = r"unk(nown)?|spn|oov|xx+|yyy|www|\?\?+|\*\*+|unintelligible|inaudible|unclear|foreign|spoken.noise"
_EVENTS = (
    r"laugh(s|ter|ing)?|cough(s|ing)?|breath(s|es|ing)?|sigh(s|ing)?|sneezes?|sniffs?|clears? throat|throat|smack|"
    r"(background |vocalized.?|voc)?noise|music|applause|silence|pause|hesitation|click|beep|whistles?|crying|"
    r"rires?|toux|bruit|risas?|risos?|ruido|lacht|lachen|husten|sil|sp|pau|nsn|eps|/?s|p:|\.+|\d+\.\d+"
)
_KNOWN_NOTE = re.compile(rf"\W*({_UNKNOWN_SPEECH}|{_EVENTS})\W*", re.I)
_IS_UNKNOWN_SPEECH = re.compile(rf"[\[(<{{+]*\s*({_UNKNOWN_SPEECH})\s*[\])>}}+.,!?]*", re.I)
_MARKER = re.compile(r"(sp|spn|nsn|xxx+|yyy|www|h#|!sil|\+\+\w+\+\+)[.,!?]?|\?\?\?+|\*\*\*+|[#_]", re.I)
MARKERS_THAT_ARE_WORDS = ("pau", "sil")
MARKER_WORDS = ("sp", "spn", "nsn", "xxx", "xxxx", "yyy", "www", *MARKERS_THAT_ARE_WORDS)
"""The markers that are made of IPA letters alone."""

_BRACKETED = r"\(\([^()]{0,200}\)\)|\([^()]{0,200}\)|\[[^\[\]]{0,200}\]|<[^<>]{0,200}>|\{[^{}]{0,200}\}"
_STANDING_ALONE = re.compile(rf"(?<![^\s\])>}}.,;:!?])({_BRACKETED})(?![^\s\[(<{{.,;:!?])")
_ATTACHED = re.compile(_BRACKETED)
_SPELLING = re.compile(r"[ -~À-ÿ’]*")
_FLAG = r"\((?:en|en-[a-z]{2}|fr|de|ru|el|hy)\)"
_SWITCH = re.compile(rf"(?<!\S){_FLAG}([^()]{{1,200}})\([a-z]{{2,3}}(?:-[a-z]+)*\)(?![^\s.,;:!?])|(?<!\S)\(en\)")
"""espeak's flags around words that it reads in another language."""


class Note(NamedTuple):
    written: str
    is_speech: bool
    """Something was said there that nobody wrote down."""


def split_notes(text: str, is_ipa: bool, notation: Notation, changes: Counter[str]) -> list[str | Note]:
    """A transcript's notes, and the runs between its spaces as they were typed, in order."""
    if is_ipa and "(" in text:
        text, count = _SWITCH.subn(lambda match: match[1] or "", text)
        changes.update({"language flag": count} if count else {})
    text = _ATTACHED.sub(lambda match: f" {match[0]} " if _is_attached_note(match[0]) else match[0], text)
    parts = _STANDING_ALONE.split(text)
    has_other_words = any(character.isalpha() for part in parts[::2] for character in part)
    items: list[str | Note] = []
    speech = parts[0]
    for bracketed, after in zip(parts[1::2], parts[2::2], strict=True):
        if _is_note(bracketed, is_ipa, has_other_words, notation, changes):
            items += [*speech.split(), _note(bracketed)]
            speech = after
        else:
            speech += bracketed + after
    items += speech.split()
    if notation.markers == "speech":
        return items
    markers = _words_taken_for_markers(items, is_ipa, notation, changes)
    return [_note(x) if isinstance(x, str) and (x.lower() in markers or _MARKER.fullmatch(x)) else x for x in items]


def marker_in(label: str) -> Note | None:
    """For an interval of a tier of phones or words, if that is all that it holds."""
    is_note = label[:1] in "[(<{" and _KNOWN_NOTE.fullmatch(label)
    return _note(label) if is_note or _MARKER.fullmatch(label) or label.lower() in MARKERS_THAT_ARE_WORDS else None


def _note(written: str) -> Note:
    return Note(written, is_speech=bool(_IS_UNKNOWN_SPEECH.fullmatch(written)))


def _is_attached_note(bracketed: str) -> bool:
    """Such as `mina[noise]`. Anything as short as `(s)` is an optional sound."""
    return len(bracketed) > 4 and bool(_KNOWN_NOTE.fullmatch(bracketed[1:-1])) and bracketed != "(pau)"


def _words_taken_for_markers(
    items: list[str | Note], is_ipa: bool, notation: Notation, changes: Counter[str]
) -> Collection[str]:
    """`sil` is also French `s'il`. So it is a pause only among single phones, or at both ends."""
    if notation.markers or not is_ipa or len(items) == 1:
        return MARKERS_THAT_ARE_WORDS if notation.markers else ()
    words = [item.lower() for item in items if isinstance(item, str)]
    markers = []
    for marker in set(MARKERS_THAT_ARE_WORDS).intersection(words):
        others = [word for word in words if word != marker and not _MARKER.fullmatch(word)]
        single_phones = sum(sum(map(LETTERS.__contains__, word)) == 1 for word in others)
        is_pause = marker == "pau" or words[0] == words[-1] == marker or 4 * single_phones >= 3 * len(others)
        markers += [marker] if is_pause else []
        changes[guess(f"'{marker}' read as a {'pause' if is_pause else 'word'}", "markers")] += words.count(marker)
    return markers


def _is_note(bracketed: str, is_ipa: bool, has_other_words: bool, notation: Notation, changes: Counter[str]) -> bool:
    opening, inside = bracketed[0], bracketed[1:-1]
    if notation.brackets:
        return notation.brackets == "notes"
    if _KNOWN_NOTE.fullmatch(inside) or opening == "{" or bracketed.startswith("(("):
        return True
    if opening == "<":  # a false start, unless it is a tag
        return inside.isupper() or "_" in inside
    if not is_ipa:  # a reader speaks what is in parentheses
        return opening == "["
    if not _SPELLING.fullmatch(inside) or not set("æðøç").isdisjoint(inside):
        return False
    is_note = has_other_words and len(inside) > 2
    changes[guess(f"plain letters in brackets read as {'a note' if is_note else 'speech'}", "brackets")] += 1
    return is_note
