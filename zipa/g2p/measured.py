"""Each language's methods, best first, as tools/bench/g2p_choice.py has measured them."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).with_name("measured.tsv")


class Measured(NamedTuple):
    methods: list[str]
    pfer: float | None
    """In percent, against a dictionary, where there is one that can judge."""


@cache
def measured() -> dict[str, Measured]:
    rows = csv.DictReader(TABLE.read_text("utf-8").splitlines(), delimiter="\t")
    return {row["language"]: Measured(row["methods"].split(), float(row["pfer"] or 0) or None) for row in rows}
