"""One spelling for each phone.

The normal form is Unicode NFD, except that `ç` is one character. All rules work within a *cluster*: one character
with the marks that follow it, and any prenasalisation before it.
So each distinct cluster is worked out once, however large the corpus.
"""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from zipa.errors import LabelError
from zipa.ipa import symbols
from zipa.ipa.symbols import DIACRITICS, LETTERS, MARKS, TIE


def _pairs(text: str) -> dict[str, str]:
    return {pair[0]: pair[1:] for pair in text.split()}


_RESPELLINGS = {
    "look-alike": _pairs(
        "gɡ :ː ：ː ꞉ː ∶ː ’ʼ ǝə ɩɪ ɷʊ ɿɹ\u0329 ʅɻ\u0329 ᵻɨ ᵿʉ đð ˁˤ Ɂʔ ɂʔ ꞵβ ꭓχ "
        "αɑ γɣ δð εɛ ηŋ ιɪ φɸ ϕɸ ϵɛ υʋ οo "  # Greek
        "аa еe оo рp сc уy хx іi јj ѕs әə ӕæ єɛ ԑɛ зɜ ӡʒ өɵ фɸ һh "  # Cyrillic
        "\u030a\u0325 \u030d\u0329 \u0311\u032f ˔\u031d ˕\u031e ˖\u031f ˗\u0320 \u035c\u0361 "  # the same mark, moved
        "ᶬᵐ ᶮⁿ ᶯⁿ ᶰᵑ "  # the nasal takes its place from the stop after it
        "¹˩ ²˨ ³˧ ⁴˦ ⁵˥ ↑ꜛ ↓ꜜ"
    ),
    "ligature": {one: TIE.join(two) for one, two in _pairs("ʦts ʣdz ʧtʃ ʤdʒ ʨtɕ ʥdʑ ꭧʈʂ ꭦɖʐ").items()},
    "rhotic vowel": _pairs("ɚə˞ ɝɜ˞"),
    "velarised l": _pairs("ɫl\u0334"),
}
_RESPELT = {old: (new, rule) for rule, table in _RESPELLINGS.items() for old, new in table.items()}
_INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_MOST_DIACRITICS = 3

ATTACHED = "".join(
    sorted(
        {*MARKS, *symbols.STRESS, *symbols.BOUNDARIES, *_INVISIBLE, "'", *map(chr, range(0x300, 0x370))}
        | {old for old, (new, _) in _RESPELT.items() if new[0] in MARKS}
    )
)
"""The characters that belong to the cluster before them."""

PRENASALS = symbols.PRENASALS + "ᶬᶮᶯᶰ"
CAN_BE_PRENASALISED = symbols.CAN_BE_PRENASALISED + "gʦʣʧʤʨʥ"
"""These two include the spellings that are not normal."""

_PRENASAL = f"[{PRENASALS}](?=[{CAN_BE_PRENASALISED}])"
_CLUSTER = re.compile(f"(?:{_PRENASAL})?.(?:(?!{_PRENASAL})[{re.escape(ATTACHED)}])*", re.DOTALL)
_RELEASE_BEFORE_A_SPACE = re.compile(f"(?<=[{PRENASALS}]) (?=[{CAN_BE_PRENASALISED}])")
_MARK = f"(?:(?!{_PRENASAL})[{MARKS}])"
_PHONE = re.compile(f"[{MARKS}]*+[^{MARKS}](?:{_MARK}*{TIE}[{MARKS}]*+[^{MARKS}])*{_MARK}*|[{MARKS}]+")


@dataclass(frozen=True)
class Style:
    """What to keep of the distinctions that phone recognisers usually leave out."""

    ties: bool = False
    tones: bool = False
    stacked_diacritics: bool = False
    """Otherwise a phone with more than three diacritics keeps the first, as in ZIPA."""


PLAIN = Style()
FULL = Style(ties=True, tones=True, stacked_diacritics=True)


class Normalised(NamedTuple):
    text: str
    changes: Counter[str]
    """How often each rule applied."""
    foreign: Counter[str]
    """The characters that are not IPA. They are still in `text`."""


def normalise(text: str, style: Style = PLAIN) -> Normalised:
    """Respell `text`, with single spaces between words. Normalising the result changes nothing."""
    clusters = _CLUSTER.findall(text)
    changes: Counter[str] = Counter()
    foreign: Counter[str] = Counter()
    spellings = {}
    for cluster, count in Counter(clusters).items():
        spellings[cluster], rules, strangers = _normalise_cluster(cluster, style)
        for rule in rules:
            changes[rule] += count
        for character in strangers:
            foreign[character] += count
    return Normalised(" ".join("".join(map(spellings.__getitem__, clusters)).split()), changes, foreign)


def as_label(text: str, style: Style = PLAIN) -> Normalised:
    """Normalise a transcript that a model is to learn from, which must be all IPA and not empty."""
    label = normalise(text, style)
    if label.foreign:
        raise LabelError("not IPA", ", ".join(map(symbols.describe, label.foreign)))
    if LETTERS.isdisjoint(label.text):
        raise LabelError("empty label")
    return label


def segment(text: str) -> list[str]:
    """Split normalised text into whole phones: a letter, or letters joined by tie bars, with their marks.

    Spaces play no part, because models do not write them. Marks that open the text go to its first phone.
    """
    parts = _RELEASE_BEFORE_A_SPACE.split(text)
    return [phone for part in parts for phone in _PHONE.findall(part.replace(" ", ""))]


@lru_cache(maxsize=1 << 16)
def _normalise_cluster(cluster: str, style: Style) -> tuple[str, tuple[str, ...], str]:
    rules: list[str] = []
    text = _drop_unwanted(_respell(cluster, rules), style, rules)
    # A ligature has become two letters, and each has its own marks.
    text = "".join(_tidy_marks(part, style, rules) for part in _CLUSTER.findall(text))
    foreign = "".join(c for c in text if c not in LETTERS and c not in MARKS and not c.isspace())
    return text, tuple(rules), foreign


def _respell(cluster: str, rules: list[str]) -> str:
    spelt = ""
    for original in cluster:
        parts = original if original == "ç" else unicodedata.normalize("NFD", original)
        if parts[0] not in LETTERS and parts[0] not in _RESPELT and original not in ATTACHED:
            parts = original  # not IPA: report the character as it was typed
        elif parts != original:
            rules.append("precomposed letter")
        for character in parts:
            if character == "'":  # typed for the ejective mark and for stress
                spelt += "ʼ" if spelt.lstrip(PRENASALS)[:1] in set(symbols.CAN_BE_EJECTIVE) else "ˈ"
                rules.append("look-alike")
            elif character in _RESPELT:
                spelt += _RESPELT[character][0]
                rules.append(_RESPELT[character][1])
            else:
                spelt += character
    if spelt.startswith("c") and "\u0327" in spelt:
        rules.append("look-alike")
        return "ç" + spelt[1:].replace("\u0327", "", 1)
    return spelt


def _drop_unwanted(text: str, style: Style, rules: list[str]) -> str:
    unwanted = {
        "stress": symbols.STRESS,
        "boundary mark": symbols.BOUNDARIES,
        "invisible character": _INVISIBLE,
        "tie bar": "" if style.ties else TIE,
        "tone": "" if style.tones else symbols.TONES,
    }
    for rule, characters in unwanted.items():
        kept = "".join(character for character in text if character not in characters)
        rules += [rule] * (len(text) - len(kept))
        text = kept
    return text


def _rank(mark: str) -> tuple[int, int]:
    """Combining diacritics, tone accents, modifiers, the tie, tone letters. Tones keep their order: it is a contour."""
    groups = (symbols.COMBINING_DIACRITICS, symbols.TONE_ACCENTS, symbols.MODIFIERS, TIE, symbols.TONE_LETTERS)
    group = next((number for number, members in enumerate(groups) if mark in members), len(groups))
    return group, DIACRITICS.find(mark)


def _tidy_marks(cluster: str, style: Style, rules: list[str]) -> str:
    letter = cluster[:2] if re.match(_PRENASAL, cluster) else "" if cluster[0] in ATTACHED else cluster[0]
    written = list(cluster[len(letter) :])
    # `ːː` is an overlong sound, and a tone may recur in a contour; other marks say nothing more when repeated.
    first = {mark: i for i, mark in reversed(list(enumerate(written)))}
    marks = [m for i, m in enumerate(written) if m == "ː" or m not in DIACRITICS + TIE or first[m] == i]
    rules += ["repeated mark"] * (len(written) - len(marks))
    ordered = sorted(marks, key=_rank)
    if ordered != marks:
        rules.append("mark order")
    diacritics = [mark for mark in ordered if mark in DIACRITICS]
    if len(diacritics) > _MOST_DIACRITICS and not style.stacked_diacritics:
        rules.append("stacked diacritics")
        ordered = sorted([diacritics[0], *(mark for mark in ordered if mark not in DIACRITICS)], key=_rank)
    return letter + "".join(ordered)
