"""Making a token list for a corpus, and checking that it can spell the corpus."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from zipa.data.index import CutIndex, training_cuts
from zipa.errors import LabelError, ZipaError
from zipa.ipa.normalise import Style, as_label
from zipa.ipa.tokens import TokenList, phone_tokens, unigram_tokens, zipa_tokens
from zipa.outputs import Output
from zipa.report import Report


def write_token_list(kind: str, data: Path, out: Path, size: int) -> tuple[TokenList, Report]:
    """Write `out/tokens.txt` and `out/report.json`."""
    index = training_cuts(data, run_commands=True)  # no audio is loaded
    with Output(out, "tokens", index.places()).replacing("tokens.txt", "report.json") as draft:
        tokens, report = make_token_list(kind, index, size)
        if not report.total().kept:
            raise ZipaError(f"these tokens can spell no label: {report.summary()}")
        report.write(draft, tokens=len(tokens), kind=kind, data_digest=index.content_digest)
        tokens.save(draft / "tokens.txt")
    return tokens, report


def make_token_list(kind: str, index: CutIndex, size: int) -> tuple[TokenList, Report]:
    """`kind` is `zipa`, `phones` or `unigram`. Only `unigram` has a `size`."""
    if kind == "zipa":
        tokens = zipa_tokens()
    else:
        tokens = phone_tokens(_labels(index)) if kind == "phones" else unigram_tokens(_labels(index), size)
    report = Report()
    for cut in index:
        try:
            report.keep(cut.language, cut.seconds, tokens.encode(cut.label)[1])
        except LabelError as error:
            report.drop(cut.language, cut.id, error.reason, error.detail)
    return tokens, report


def _labels(index: CutIndex) -> Iterator[str]:
    """Whatever ties and tones the labels were prepared with get tokens too."""
    for cut in index:
        with contextlib.suppress(LabelError):  # the check that follows reports it
            yield as_label(cut.label, Style(ties=True, tones=True)).text
