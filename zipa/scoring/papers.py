"""The tables of the ZIPA and PRiSM papers, each in its own formula, with our models beside the published rows."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from zipa.formats.transcripts import read_table
from zipa.scoring.score import Comparison
from zipa.scoring.tables import aligned_table

_MEAN = "mean"


@dataclass(frozen=True)
class PaperTable:
    title: str
    protocol: str
    measure: str
    columns: dict[str, tuple[str, ...]]
    """For each heading, the test sets that can fill it, best first. A mean is over the columns since the last one."""
    published: dict[str, str]
    """The paper's figures for each model, with `-` where none is quoted here."""
    utterances: dict[str, int] = field(default_factory=dict)
    """The sizes of the paper's test sets, where it gives them."""


_MLS = ("dutch", "french", "german", "italian", "portuguese", "spanish")
_ZIPA_MODELS = (
    "ZIPA-T-small",
    "ZIPA-T-large",
    "ZIPA-CR-small",
    "ZIPA-CR-large",
    "ZIPA-CR-NS-small",
    "ZIPA-CR-NS-large",
)
_SEEN_MEANS = ("4.62", "2.70", "5.62", "3.14", "3.22", "2.71")
_UNSEEN = (
    "8.72 0.78 1.99 3.80 3.97",
    "8.05 0.88 1.68 3.63 3.94",
    "6.02 0.65 2.54 4.60 4.71",
    "6.37 0.77 1.87 3.69 3.93",
    "5.94 0.69 1.94 3.79 3.87",
    "5.93 0.75 1.75 3.67 3.92",
)
TABLES = (
    PaperTable(
        "ZIPA (arXiv 2505.23170), seen languages: mean feature edit distance",
        "zipa",
        "fed",
        {"eng-clean": ("librispeech-test-clean",), "eng-other": ("librispeech-test-other",), "cmn": ("aishell-test",)}
        | {language: (f"mls_{language}-test",) for language in _MLS}
        | {_MEAN: ()},
        {model: "- " * 9 + mean for model, mean in zip(_ZIPA_MODELS, _SEEN_MEANS, strict=True)},
    ),
    PaperTable(
        "ZIPA (arXiv 2505.23170), unseen languages and varieties: mean feature edit distance",
        "zipa",
        "fed",
        {
            "DoReCo": ("doreco",),
            "VoxAngeles": ("voxangeles",),
            "L2 standard": ("l2arctic-standard",),
            "L2 perceived": ("l2arctic-perceived",),
            "Buckeye": ("buckeye",),
        },
        dict(zip(_ZIPA_MODELS, _UNSEEN, strict=True)),
    ),
    PaperTable(
        "PRiSM (arXiv 2601.14046) and PhoneticXEUS (arXiv 2603.29042): feature edit distance per 100 phones",
        "prism",
        "pfer",
        {
            "TIMIT": ("prism-timit", "timit"),
            "L2-ARCTIC": ("prism-l2arctic", "l2arctic-perceived"),
            "Accent Archive": ("prism-accent-archive",),
            f"English {_MEAN}": (),
            "DoReCo": ("prism-doreco", "doreco"),
            "VoxAngeles": ("prism-voxangeles", "voxangeles"),
            "Tusom": ("prism-tusom", "tusom"),
            f"multilingual {_MEAN}": (),
        },
        {
            "W2V2P-XLSR53": "13.5 9.9 9.0 10.8 17.3 13.9 31.9 21.0",
            "ZIPA-CR-large": "13.1 9.7 9.0 10.6 18.0 17.0 23.7 19.6",
            "ZIPA-CR-NS-large": "13.1 9.7 8.9 10.6 16.8 17.1 23.1 19.0",
            "POWSM": "13.7 11.3 27.6 17.5 17.1 17.1 22.0 18.7",
            "PhoneticXEUS": "13.3 - - 10.6 - - - 17.7",
        },
        {"TIMIT": 6300, "L2-ARCTIC": 3599, "Accent Archive": 3019, "DoReCo": 18_734, "VoxAngeles": 5445, "Tusom": 2255},
    ),
)


def paper_tables(decodes: Mapping[str, Mapping[str, Path]]) -> str:
    """`decodes` has, by model and test set, a folder with `ref.tsv` and `hyp.tsv`."""
    sections = []
    for table in TABLES:
        ours = [[model, *_row(table, folders)] for model, folders in decodes.items()]
        theirs = [[f"{model} (paper)", *figures.split()] for model, figures in table.published.items()]
        sections.append(f"{table.title}\n{aligned_table([['model', *table.columns], *ours, *theirs])}")
        if any(cell.endswith("*") for row in ours for cell in row[1:]):
            sections[-1] += "\n* not the paper's number of utterances, so not strictly comparable"
    return "\n\n".join(sections)


def _row(table: PaperTable, folders: Mapping[str, Path]) -> list[str]:
    cells: list[str] = []
    group: list[tuple[float | None, bool]] = []
    for heading, names in table.columns.items():
        if names:
            value, differs = None, False
            if folder := next((folders[name] for name in names if name in folders), None):
                scores = Comparison(
                    read_table(folder / "ref.tsv"), read_table(folder / "hyp.tsv"), table.protocol
                ).scores()
                value = scores[table.measure]
                differs = table.utterances.get(heading, scores["utterances"]) != scores["utterances"]
            group.append((value, differs))
        else:  # a mean of fewer sets than the paper's would mislead
            values = [value for value, _ in group if value is not None]
            value = statistics.fmean(values) if len(values) == len(group) else None
            differs, group = any(differs for _, differs in group), []
        cells.append("-" if value is None else f"{value:.2f}{'*' * differs}")
    return cells
