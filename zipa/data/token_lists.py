"""Making a token list for a corpus, and checking that it can spell the corpus."""

import contextlib
from collections.abc import Iterator

from zipa.audio import SAMPLE_RATE
from zipa.data.index import CutIndex
from zipa.errors import LabelError
from zipa.ipa.normalise import Style, as_label
from zipa.ipa.tokens import TokenList, phone_tokens, unigram_tokens, zipa_tokens
from zipa.report import Report


def make_token_list(kind: str, index: CutIndex, size: int) -> tuple[TokenList, Report]:
    """`kind` is `zipa`, `phones` or `unigram`. Only `unigram` has a `size`."""
    if kind == "zipa":
        tokens = zipa_tokens()
    else:
        tokens = phone_tokens(_labels(index)) if kind == "phones" else unigram_tokens(_labels(index), size)
    report = Report()
    for row in range(len(index)):
        try:
            report.keep(
                index.language(row), float(index.samples[row]) / SAMPLE_RATE, tokens.encode(index.label(row))[1]
            )
        except LabelError as error:
            report.drop(index.language(row), index.id(row), error.reason, error.detail)
    return tokens, report


def _labels(index: CutIndex) -> Iterator[str]:
    """Whatever ties and tones the labels were prepared with get tokens too."""
    for row in range(len(index)):
        with contextlib.suppress(LabelError):  # the check that follows reports it
            yield as_label(index.label(row), Style(ties=True, tones=True)).text
