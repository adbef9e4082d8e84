"""`zipa prepare` and `zipa tokens`."""

from pathlib import Path

import click

from zipa.cli.common import COUNT, EXISTING, OUT_FOLDER
from zipa.errors import UNREADABLE, Status, ZipaError, unknown


@click.command()
@click.argument("corpus")
@click.argument("source", type=EXISTING)
@click.option("--out", required=True, type=OUT_FOLDER, help="Gets a folder of Lhotse Shar for each split.")
@click.option("--keep-tones", is_flag=True, help="Leave tones in the labels.")
@click.option("--keep-ties", is_flag=True, help="Leave tie bars in the labels, so that an affricate is one phone.")
def prepare(corpus: str, source: Path, out: Path, keep_tones: bool, keep_ties: bool) -> int:
    """Label a corpus with IPA and store it as Lhotse Shar. CORPUS is: asterisk."""
    from zipa.console import log
    from zipa.corpora import prepare as preparation
    from zipa.ipa.normalise import Style

    if corpus not in preparation.READERS:
        raise unknown("corpus", corpus, preparation.READERS)
    report = preparation.prepare(preparation.READERS[corpus](source), out, Style(keep_ties, keep_tones))
    log.info("%s; see %s", report.summary(), out / "report.json")
    return Status.SOME_FAILED if UNREADABLE in report.dropped_items else 0


@click.command()
@click.argument("kind", type=click.Choice(["zipa", "phones", "unigram"]))
@click.option("--data", required=True, type=EXISTING, help="The training cuts.")
@click.option("--out", required=True, type=OUT_FOLDER, help="Gets tokens.txt and report.json.")
@click.option("--size", type=COUNT, default=127, help="The most tokens, for unigram.")
def tokens(kind: str, data: Path, out: Path, size: int) -> None:
    """Make a token list: ZIPA's 127, whole phones, or SentencePiece units."""
    from zipa.console import log
    from zipa.data.index import CutIndex
    from zipa.data.token_lists import make_token_list

    token_list, report = make_token_list(kind, CutIndex(data / "train" if (data / "train").exists() else data), size)
    report.write(out, tokens=len(token_list))
    if not report.total().kept:
        raise ZipaError(f"these tokens can spell no label: {report.summary()}")
    token_list.save(out / "tokens.txt")
    log.info("%d tokens; %s", len(token_list), report.summary())
