"""The scores of many decodes, without those that no longer describe their model or their data."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from zipa.errors import ZipaError
from zipa.files import Place, checksum, read_versioned, write_json
from zipa.outputs import Output, refuse_unfinished
from zipa.report import FORMAT_VERSION


class Scored(msgspec.Struct, frozen=True):
    """A file that a decode's scores depend on: the model's weights, or a manifest."""

    place: Place
    checksum: str
    modified: int

    @classmethod
    def of(cls, path: Path, decode: Path) -> "Scored":
        return cls(Place.of(path, decode), checksum(path), path.stat().st_mtime_ns)

    def changed(self, decode: Path) -> Path | None:
        """A file that is no longer there, as when only the scores were copied, has not changed."""
        path = self.place.find(decode)
        is_same = path is None or path.stat().st_mtime_ns == self.modified or checksum(path) == self.checksum
        return None if is_same else path


class _DecodeReport(msgspec.Struct):
    made_from: list[Scored] | None = None


class Results(NamedTuple):
    scores: list[dict[str, Any]]
    stale: dict[Path, str]
    """By decode, why it was left out."""


def gather_results(folder: Path) -> Results:
    """Read every `folder/<model>/decode/<test set>/scores.json`, and write `folder/results.json`."""
    results = Results([], {})
    for path in sorted(folder.glob("*/decode/*/scores.json")):
        try:
            _check(path.parent)
            scores = msgspec.json.decode(path.read_bytes(), type=dict)
        except (ZipaError, msgspec.DecodeError) as error:
            results.stale[path.parent] = str(error)
        else:
            results.scores.append({"model": path.parents[2].name, "test_set": path.parent.name, **scores})
    if not (results.scores or results.stale):
        raise ZipaError(f"found no {folder}/<model>/decode/<test set>/scores.json")
    with Output(folder, "results", waits=True).replacing("results.json") as draft:
        write_json(draft / "results.json", results.scores)
    return results


def _check(decode: Path) -> None:
    refuse_unfinished(decode / "scores.json")
    report = decode / "report.json"
    made_from = read_versioned(report, _DecodeReport, FORMAT_VERSION).made_from if report.exists() else []
    # 0.2.0 recorded nothing. But only a later version writes a model with `training.json`.
    if made_from is None and (decode.parents[1] / "model/training.json").exists():
        raise ZipaError(f"{decode.parents[1] / 'model'} is newer than its scores")
    for scored in made_from or ():
        if path := scored.changed(decode):
            raise ZipaError(f"{path} has changed since")
