"""G2P of running text, from an empty cache, beside calling Epitran on each sentence."""

from pathlib import Path

import click
import epitran
from timing import race, show

from zipa.corpora.prepare import CUTS_PER_SHARD
from zipa.files import read_text
from zipa.g2p.converter import Converter
from zipa.g2p.epitran_rules import Epitran


@click.command()
@click.argument("code")
@click.argument("text", type=click.Path(exists=True, path_type=Path))
def main(code: str, text: Path) -> None:
    """CODE is Epitran's, such as deu-Latn. TEXT has a sentence on each line."""
    sentences = [line for line in read_text(text).splitlines() if line.strip()]
    peer = epitran.Epitran(code)
    Epitran([code])(["a", "а"])  # reads the tables, as the peer has

    def ours() -> None:
        convert = Converter(code[:3], [Epitran([code])])
        for start in range(0, len(sentences), CUTS_PER_SHARD):
            convert(sentences[start : start + CUTS_PER_SHARD])

    times = race({"zipa": ours, "Epitran": lambda: list(map(peer.transliterate, sentences))}, rounds=1, warm_up=0)
    words = sum(len(sentence.split()) for sentence in sentences)
    show(f"G2P, {code}, {words:,} words", "words/s", {name: words / time for name, time in times.items()})


if __name__ == "__main__":
    main()
