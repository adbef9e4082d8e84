"""From transcripts as they were typed to the phones that our own protocol scores."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from zipa.ipa.field_marks import characters_read, decomposed_letters
from zipa.ipa.notation import GUESSED, STORED, Notation
from zipa.ipa.notes import MARKER_WORDS
from zipa.ipa.symbols import LETTERS, MARKS, TIE
from zipa.ipa.transcript import read_ipa
from zipa.scoring.protocols import Phones, normalised_phones

_MARKER_WORD = re.compile(f" (?:{'|'.join(MARKER_WORDS)})[ .]")


def scored_phones(texts: Sequence[str], keep_tones: bool, notation: Notation) -> Phones:
    """`texts` are the references, and then as many hypotheses. Most sets need only the first pass."""
    phones = normalised_phones(texts, keep_tones, ties=True)
    changes: Counter[str] = Counter()
    if _needs_reading(texts, phones, notation):
        transcripts = [read_ipa(text, notation) for text in texts]
        for transcript in transcripts:
            changes.update(transcript.changes)
        texts = [transcript.spoken for transcript in transcripts]
        phones = normalised_phones(texts, keep_tones, ties=True)
    if untied := _tied_on_one_side(phones):
        phones = normalised_phones([untied.sub(rf"\1{TIE}", text) for text in texts], keep_tones, ties=True)
    phones.changes.update(changes)
    return phones


def _needs_reading(texts: Sequence[str], phones: Phones, notation: Notation) -> bool:
    clusters = " ".join(phones.clusters)
    if notation not in (GUESSED, STORED) or not characters_read().isdisjoint(clusters):
        return True
    if any(letter in clusters for letter in decomposed_letters()):
        return True
    return notation.markers != "speech" and bool(_MARKER_WORD.search(f" {' '.join(texts)} "))


def _tied_on_one_side(phones: Phones) -> re.Pattern[str] | None:
    """Most models cannot write a tie bar. So if only one side has any, it says which letters are one phone in both."""
    tied = [
        i for i, name in enumerate(phones.names) if TIE in name and LETTERS.issuperset(re.sub(f"[{MARKS}]", "", name))
    ]
    middle = phones.bounds[len(phones.bounds) // 2]
    sides = phones.ids[:middle], phones.ids[middle:]
    if not tied or all(np.isin(side, tied).any() for side in sides):
        return None
    pairs = {re.sub(f"[{MARKS}]", "", phones.names[i])[:2] for i in tied}
    either = "|".join(
        f"{pair[0]}[{MARKS.replace(TIE, '')}]{{0,4}}(?=\\s*{pair[-1]})" for pair in sorted(pairs) if len(pair) == 2
    )
    return re.compile(f"({either.replace('ɡ', '[ɡg]')})") if either else None
