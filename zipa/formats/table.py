"""Tables with a header row, as spreadsheets and people save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from pathlib import Path

from zipa.errors import ZipaError, some
from zipa.escaping import one_line
from zipa.files import read_text

_HEADING_WITHIN, _HEADING_WITHIN_CHARACTERS = 20, 1 << 20
_FORMULA = re.compile(r"'* *(?!-(\d+\.?\d*|\.\d+|inf)(e[-+]?\d+)?\Z)[-+=@]", re.I | re.A)
"""The start of what a spreadsheet would compute, after any apostrophes. A negative number is not one."""
csv.field_size_limit(1 << 30)


def table_lines(text: str) -> list[str]:
    """With their ends, and without blank lines or the fence of a table that was copied from Markdown."""
    return [line for line in io.StringIO(text, newline=None) if line.strip() and not line.startswith("```")]


def split_rows(lines: Sequence[str], separator: str, origin: object) -> Iterator[list[str]]:
    """The cells of each row that is not empty, without the apostrophe that keeps one from being a formula."""

    def unquoted(cell: str) -> str:
        return cell[1:-1].replace('""', '"') if re.fullmatch('"([^"]|"")*"', cell) else cell

    def split_at_tabs(line: str) -> list[str]:
        cells = line.rstrip().split("\t")
        return list(map(unquoted, cells)) if '"' in line else cells

    rows: Iterator[list[str]]
    if separator == "\t":  # such tables seldom follow CSV's rules, and one stray quote would swallow many rows
        rows = map(split_at_tabs, lines)
    else:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            if any(cells := list(map(str.strip, row))):
                yield list(map(_unescaped, cells)) if "'" in "".join(cells) else cells
    except csv.Error:
        raise ZipaError(f'{origin} has a quote (") that is not closed where its cell ends') from None


def _unescaped(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def read_columns(
    text: str,
    headings: Mapping[str, str],
    suffices: Callable[[Set[str]], bool],
    origin: object,
    ragged: list[list[str]] | None = None,
    others: bool = False,
) -> list[dict[str, str]] | None:
    """The rows under the header, or None if there is no header. Any title above it is passed over.

    Args:
        text: A table separated by tabs, semicolons or commas.
        headings: For each column that is wanted, a pattern for its heading. Case does not matter.
        suffices: Whether a row with these columns is the header.
        origin: What messages call the table.
        ragged: Gets the rows that have more cells than the header. Without it, such a row is an error.
        others: Keep all other columns too, under their headings in lower case. There must be one.
    """
    for number, line in enumerate(table_lines(text[:_HEADING_WITHIN_CHARACTERS])[:_HEADING_WITHIN]):
        for separator in "\t;,":
            header = [re.sub(r"[\s_-]+", " ", cell).strip(' "') for cell in line.split(separator)]
            places = {
                name: found
                for name, pattern in headings.items()
                if (found := [i for i, cell in enumerate(header) if re.fullmatch(pattern, cell, re.I)])
            }
            if suffices(places.keys()) and (len(header) > 1 or not others):
                taken = {i for found in places.values() for i in found}
                places |= {cell.lower(): [i] for i, cell in enumerate(header) if others and cell and i not in taken}
                rows = split_rows(table_lines(text)[number + 1 :], separator, origin)
                return _select(rows, header, places, origin, ragged)
    return None


def _select(
    rows: Iterator[list[str]],
    header: list[str],
    places: dict[str, list[int]],
    origin: object,
    ragged: list[list[str]] | None,
) -> list[dict[str, str]]:
    for found in places.values():
        if len(found) > 1:
            raise ZipaError(f"{origin}: keep only one of the columns {some([header[i] for i in found])}")
    selected = []
    for row in rows:
        if not any(row[len(header) :]):
            selected.append({name: row[i] if i < len(row) else "" for name, (i,) in places.items()})
        elif ragged is None:
            raise ZipaError(
                f"{origin}: the row {row} has more cells than the header; is there a separator in its text?"
            )
        else:
            ragged.append(row)
    return selected


def keyed_lines(path: Path) -> list[tuple[str, str]]:
    """Kaldi's kind of table: on each line a key, then white space, then the rest."""
    rows = (line.split(maxsplit=1) for line in table_lines(read_text(path)))
    return [(row[0], "".join(row[1:]).strip()) for row in rows if row]


def table_row(*cells: str) -> str:
    """One line of a tab-separated table."""
    return "\t".join(map(table_cell, cells)) + "\n"


def table_cell(text: str, quoted: bool = False) -> str:
    """Control characters are spelt out, and an apostrophe keeps a spreadsheet from taking it for a formula."""
    text = one_line(text)
    if _FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if quoted or '"' in text or text.startswith("```") else text
