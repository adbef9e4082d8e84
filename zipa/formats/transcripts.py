"""Transcript tables: lines of an utterance id, then its IPA."""

import csv
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from zipa.errors import ZipaError, some
from zipa.files import read_text, write_text

_ID_HEADING = re.compile(r"(utt(erance)?|cut|file|audio)?[ _-]?id|utt(erance)?|file([ _]?name)?|path|key", re.I)
_TEXT_HEADING = re.compile(r"ipa|text|phones|transcript(ion)?|ref(erence)?|hyp(othesis)?|lang(uage)?", re.I)
_HEADING_WITHIN = 20
csv.field_size_limit(1 << 30)


def read_table(path: Path) -> dict[str, str]:
    """Read ids and their texts, separated by tabs, spaces, commas or semicolons.

    A header row is optional. If there is one, it chooses the columns, and any title above it is passed over.
    """
    rows = _split_rows([line for line in read_text(path).splitlines() if line.strip(' \t,;"\u00a0')])
    for number, row in enumerate(rows[:_HEADING_WITHIN]):
        ids = [i for i, cell in enumerate(row) if _ID_HEADING.fullmatch(cell)]
        texts = [i for i, cell in enumerate(row) if _TEXT_HEADING.fullmatch(cell)]
        if ids and texts:
            texts = [i for i in texts if not row[i].lower().startswith("lang")] or texts
            if len(texts) > 1:
                raise ZipaError(f"{path}: keep only one of the columns {some([row[i] for i in texts])}")
            padding = [""] * len(row)
            rows = [[(cells + padding)[i] for i in (ids[0], texts[0])] for cells in rows[number + 1 :]]
            break
    for row in rows:
        if not row[0] or any(row[2:]):
            raise ZipaError(f"{path}: expected an id and one text, but found the cells {row}; name them id and ipa")
    table = {row[0]: "".join(row[1:]) for row in rows}
    if len(table) < len(rows):
        repeated = [name for name, count in Counter(row[0] for row in rows).items() if count > 1]
        raise ZipaError(f"{path}: duplicate ids: {some(repeated)}")
    return table


def _split_rows(lines: list[str]) -> list[list[str]]:
    sample = lines[:1000]
    separator = None
    if any("\t" in line.strip() for line in sample) or all("\t" in line for line in sample):
        separator = "\t"
    for candidate in ";,":
        after_id = re.compile(rf'\s*("[^"]*"|[^\s{candidate}]*)\s*{candidate}')
        if not separator and 2 * sum(bool(after_id.match(line)) for line in sample) > len(sample):
            separator = candidate

    def split(line: str) -> list[str]:
        if not separator or (separator not in line and separator != "\t"):
            return line.split(maxsplit=1)
        if '"' in line:  # line by line, so that a stray quote cannot swallow the rows after it
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        return line.split(separator) if separator in line else line.split(maxsplit=1)

    return [[cell.strip() for cell in split(line)] for line in lines]


def table_row(*cells: str) -> str:
    """One line of a tab-separated table, quoted as spreadsheets do where a cell needs it."""
    quoted = ('"' + cell.replace('"', '""') + '"' if re.search(r'[\t\r\n"]', cell) else cell for cell in cells)
    return "\t".join(quoted) + "\n"


def write_table(path: Path, table: Mapping[str, str]) -> None:
    write_text(path, "".join(table_row(name, text) for name, text in table.items()))
