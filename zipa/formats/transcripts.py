"""Transcript tables: lines of an utterance id, then its IPA."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from zipa.errors import ZipaError, some
from zipa.escaping import one_line
from zipa.files import read_text, write_text
from zipa.formats.table import read_columns, split_rows, table_cell, table_lines

LANGUAGE_HEADING = "lang(uage)?( code)?|locale|iso ?3?"
ID_HEADING = "(utt(erance)?|cut|file|audio)? ?id|utt(erance)?|file( ?name)?|path|key"
_TEXT_HEADING = "ipa|text|phones|transcript(ion)?|ref(erence)?|hyp(othesis)?"


def read_table(path: Path, heading: str = _TEXT_HEADING) -> dict[str, str]:
    """Read ids and their texts, separated by tabs, spaces, commas or semicolons.

    A header row is optional. If there is one, the texts are in the column that matches `heading`.
    """
    text = read_text(path)
    named = read_columns(text, {"id": ID_HEADING, "text": heading}, lambda found: len(found) == 2, path)
    rows = _without_header(text, heading, path) if named is None else [[row["id"], row["text"]] for row in named]
    for row in rows:
        if not row[0] or any(row[2:]):
            raise ZipaError(f"{path}: expected an id and one text, but found the cells {row}; name them id and ipa")
    table = {row[0]: "".join(row[1:]) for row in rows}
    if len(table) < len(rows):
        repeated = [name for name, count in Counter(row[0] for row in rows).items() if count > 1]
        raise ZipaError(f"{path}: duplicate ids: {some(repeated)}")
    return table


def _without_header(text: str, heading: str, origin: Path) -> list[list[str]]:
    lines = [line for line in table_lines(text) if line.strip(' \t\n,;"\u00a0')]
    sample = lines[:1000]
    separators = ["\t"] if any("\t" in line.strip() or re.match('".*"\t', line) for line in sample) else []
    for candidate in ";,":
        after_id = re.compile(rf'\s*("[^"]*"|[^\s{candidate}]*)\s*{candidate}')
        if 2 * sum(bool(after_id.match(line)) for line in sample) > len(sample):
            separators.append(candidate)
    if separators:
        separator = separators[0]
        # Words with no separator between them are a title at the top, and further down a row typed with a space.
        body = itertools.dropwhile(lambda line: separator not in line and " " in line.strip(), lines)
        mended = [line if separator in line else separator.join(line.strip().split(maxsplit=1)) for line in body]
        return list(split_rows(mended, separator, origin))
    rows = [line.strip().split(maxsplit=1) for line in lines]
    return rows[1:] if rows and re.fullmatch(rf"\s*({ID_HEADING})\s+({heading})\s*", lines[0], re.I) else rows


def write_table(path: Path, table: Mapping[str, str]) -> None:
    write_text(path, "".join(_row(name, text) for name, text in table.items()))


def _row(name: str, text: str) -> str:
    """Readers strip each cell, and where no row has a text they need quotes to know where an id ends."""
    name = re.sub(r"\A\s|\s\Z", lambda match: f"\\u{ord(match[0]):04x}", one_line(name))
    needs_quotes = not text.strip() and not re.fullmatch(r"\w[\w./-]*", name)
    return f"{table_cell(name, needs_quotes)}\t{table_cell(text)}\n"
