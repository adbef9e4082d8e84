"""What is said in a corpus's utterances, and what a user has to be told about how that was found."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from zipa.console import log
from zipa.corpora.base import Utterance
from zipa.errors import LabelError
from zipa.g2p.choice import Converters
from zipa.ipa.languages import language_name
from zipa.ipa.notation import STORED, Notation, change_lines
from zipa.ipa.transcript import Transcript, read_ipa, read_orthography
from zipa.report import Report

_NO_LABEL = ("no G2P", "no known", "not IPA")
"""In the reasons for which a transcript gets no label."""


class Spoken(NamedTuple):
    ipa: str | LabelError
    changes: Counter[str]


def spoken_in(utterances: Sequence[Utterance], g2p: Converters, notation: Notation, is_own: bool) -> list[Spoken]:
    """Each utterance's IPA. The text of each language is converted in one go."""
    found: list[Spoken] = []
    unconverted: dict[str, dict[int, str]] = defaultdict(dict)
    for number, utterance in enumerate(utterances):
        if utterance.ipa is not None and not is_own:
            found.append(Spoken(utterance.ipa, Counter()))
            continue
        try:
            transcript = _read(utterance, notation if is_own else STORED).complete()
        except LabelError as error:
            found.append(Spoken(error, Counter()))
            continue
        found.append(Spoken(transcript.spoken, transcript.changes))
        if utterance.ipa is None:
            unconverted[utterance.language][number] = transcript.spoken
    for language, texts in unconverted.items():
        for number, ipa in zip(texts, g2p[language](list(texts.values())), strict=True):
            found[number] = found[number]._replace(ipa=ipa)
    return found


def name_changes_and_losses(report: Report) -> None:
    for line in change_lines(report.total().rewritten, "rewritten in the labels"):
        log.info("%s", line)
    for language, tally in report.languages.items():
        lost = Counter({why: n for why, n in tally.dropped.items() if any(words in why for words in _NO_LABEL)})
        if 2 * lost.total() > tally.received:
            ((reason, _),) = lost.most_common(1)
            counts = f"{lost.total()} of {tally.received}"
            log.warning("zipa: %s utterances in %s got no label: %s", counts, language_name(language), reason)


def _read(utterance: Utterance, notation: Notation) -> Transcript:
    if utterance.ipa is None:
        return read_orthography(utterance.text, utterance.language, notation)
    return read_ipa(utterance.ipa, notation)
