"""The corrected labels of `ipapack_plus_clean`, by cut id. There are millions, so they are looked up in SQLite."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from zipa.corpora.base import required
from zipa.data.manifests import read_manifest
from zipa.errors import ZipaError
from zipa.files import cache_folder, find_files, fingerprint, staged


def index_corrections(folder: Path) -> Path:
    """The database of the corrections in `folder`. A null label means that the cut is to be dropped."""
    manifests = required(find_files(folder, r"cuts\..*jsonl(\.gz)?"), "cuts.*.jsonl.gz", folder)
    database = cache_folder() / "corrections" / f"{fingerprint(manifests)}.sqlite"
    if not database.exists():
        with staged(database) as draft, closing(sqlite3.connect(draft)) as connection, connection:
            connection.execute("pragma journal_mode = off")
            connection.execute("create table corrections (id text, label text)")
            for manifest in manifests:
                connection.executemany("insert into corrections values (?, ?)", _entries(manifest))
            connection.execute("create index by_id on corrections (id)")
    return database


def _entries(manifest: Path) -> Iterator[tuple[str, str | None]]:
    for cut in read_manifest(manifest):
        custom = (cut.supervisions and cut.supervisions[0].custom) or {}
        if "phones_v1_clean" not in custom and not custom.get("drop_flag"):
            raise ZipaError(f"{manifest}: expected phones_v1_clean in each supervision, but found {sorted(custom)}")
        yield cut.id, None if custom.get("drop_flag") else custom["phones_v1_clean"] or ""


def look_up(database: Path, ids: list[str]) -> dict[str, str | None]:
    with closing(sqlite3.connect(f"{database.absolute().as_uri()}?immutable=1", uri=True)) as connection:
        query = "select id, label from corrections where id = ?"
        return dict(row for name in ids for row in connection.execute(query, (name,)))
