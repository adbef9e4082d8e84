"""Measure each language's G2P methods, and choose their order.

DATA has `words/<tag>.tsv`, with words from CharsiuG2P's test set, and `udhr.tsv`, with a language and a paragraph on
each line. Every other word chooses the order, and the rest give the error that is reported.
"""

import math
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import click

from zipa.errors import LabelError
from zipa.files import read_text, write_text
from zipa.g2p.charsiu import TAGS
from zipa.g2p.choice import Converters, candidates, usual_code
from zipa.g2p.converter import Converter
from zipa.g2p.espeak import NoVoice
from zipa.g2p.measured import TABLE
from zipa.ipa.languages import language_code, language_name
from zipa.ipa.normalise import normalise
from zipa.scoring.score import Comparison

DOC = Path(__file__).parents[2] / "docs/g2p.md"
_PER_WEIGHT = 0.2
"""In choosing. PFER alone charges almost nothing for a wrong vowel."""
_COPIED_BELOW = 0.5
"""A dictionary this near to espeak-ng was made with it. It cannot judge, but its makers' choice is followed."""
_COPIED = ("afr", "tur")
"""These were too, by other versions."""
_MOST_FOR_A_FALLBACK = 27
"""A word is better dropped than given to a second method whose error is over this."""
_LEAST_SHARE = 0.5
"""Of a dictionary that must be IPA, and of its words that a method must convert, for an error to count."""


class Row(NamedTuple):
    language: str
    methods: list[str]
    pfer: float | None
    pfer_by_method: dict[str, float | None]
    coverage: float | None


def dictionaries(data: Path) -> dict[str, dict[str, str]]:
    """For each language, the first of its tags (for Spanish, the American one) whose pronunciations are mostly IPA."""
    found: dict[str, dict[str, str]] = {}
    for tag in (tag for tag in ("spa-latin", *TAGS) if (data / f"words/{tag}.tsv").exists()):
        rows = [line.split("\t") for line in read_text(data / f"words/{tag}.tsv").splitlines()]
        first = {word: normalise(ipa.split(",")[0]) for word, ipa in rows}
        usable = {word: ipa.text for word, ipa in first.items() if ipa.text and not ipa.foreign}
        if len(usable) > _LEAST_SHARE * len(rows) and tag != "swe":  # Swedish is in SAMPA, much of which looks like IPA
            found.setdefault(usual_code(language_code(tag)), usable)
    return found


def paragraphs(data: Path) -> dict[str, list[str]]:
    found = defaultdict(list)
    for code, text in (line.split("\t", 1) for line in read_text(data / "udhr.tsv").splitlines()[1:]):
        found[usual_code(language_code(code))].append(text)
    return found


def error_of(converter: Converter, words: dict[str, str], per_weight: float = 0.0) -> float | None:
    """The PFER, plus `per_weight` times the PER."""
    found = {word: ipa for word, ipa in zip(words, converter(list(words)), strict=True) if isinstance(ipa, str)}
    if len(found) <= _LEAST_SHARE * len(words):
        return None
    labels = {word: normalise(ipa).text for word, ipa in found.items()}
    scores = Comparison({word: words[word] for word in found}, labels).scores()
    return scores["pfer"] + per_weight * scores["per"]


def coverage_of(converter: Converter, texts: list[str]) -> float | None:
    """The share of the characters that are in paragraphs which get a label."""
    kept = [text for text, ipa in zip(texts, converter(texts), strict=True) if not isinstance(ipa, LabelError)]
    return 100 * sum(map(len, kept)) / sum(map(len, texts)) if texts else None


def measure(language: str, words: dict[str, str], texts: list[str]) -> Row:
    methods = {}
    for name in candidates(language):
        try:
            methods[name] = Converters().method(language, name)
        except NoVoice:
            continue
    choosing, reporting = dict(list(words.items())[::2]), dict(list(words.items())[1::2])
    alone = {name: Converter(language, [method]) for name, method in methods.items()}
    errors = {name: error_of(converter, choosing, _PER_WEIGHT) for name, converter in alone.items()}
    ranks = {name: math.inf if error is None else error for name, error in errors.items()}
    order = list(methods)
    if language in _COPIED or ranks.get("espeak", math.inf) < _COPIED_BELOW:
        order, reporting = sorted(order, key=lambda name: name != "espeak"), {}
    elif any(errors.values()):
        order.sort(key=ranks.__getitem__)
        order[1:] = [name for name in order[1:] if ranks[name] <= _MOST_FOR_A_FALLBACK]
    chosen = Converter(language, [methods[name] for name in order])
    by_method = {name: error_of(alone[name], reporting) for name in order}
    return Row(language, order, error_of(chosen, reporting), by_method, coverage_of(chosen, texts))


def cell(value: float | None) -> str:
    return "–" if value is None else f"{value:.1f}"


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.option("--write", is_flag=True, help=f"Make these the defaults, and put the table in {DOC.name}.")
def main(data: Path, write: bool) -> None:
    words, texts = dictionaries(data), paragraphs(data)
    rows = [
        measure(language, words.get(language, {}), texts.get(language, [])) for language in sorted({*words, *texts})
    ]
    rows = [row for row in rows if row.methods or row.coverage is not None]
    lines = ["| Language | Methods, with the PFER of each alone | PFER % | Coverage % |", "|---|---|---|---|"]
    for row in rows:
        methods = ", ".join(f"`{name}`" + f" {cell(x)}" * (x is not None) for name, x in row.pfer_by_method.items())
        lines.append(
            f"| {language_name(row.language)} | {methods or 'None'} | {cell(row.pfer)} | {cell(row.coverage)} |"
        )
    print("\n".join(lines))
    covered = [row.coverage >= 95 for row in rows if row.coverage is not None]
    print(f"{sum(covered)} of {len(covered)} languages have a coverage of 95% or more")
    if write:
        stored = (f"{x.language}\t{' '.join(x.methods)}\t{cell(x.pfer).strip('–')}\n" for x in rows if x.methods)
        write_text(TABLE, "language\tmethods\tpfer\n" + "".join(stored))
        write_text(DOC, read_text(DOC).partition(lines[0])[0] + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
