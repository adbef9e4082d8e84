"""Recognising a command's outputs where there is no record of them: 0.2.0 kept none, and a copy can leave it behind."""

import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from zipa.outputs.record import Made, Record, all_records


class _Sign(NamedTuple):
    """If the file `marker` has text that matches `pattern`, the command made the `names`."""

    marker: str
    pattern: str
    names: str
    """Glob patterns, or `<marker>`, the `<tables>` that it holds, or the `<splits>` of `corpus.json`."""


def _report_with(field: str, names: str) -> _Sign:
    return _Sign("report.json", rf'\A{{\n  "format_version": 1,\n(.*\n)*?  "({field})": ', f"report.json {names}")


_CORPUS = "corpus.json <splits>"
_DECODE = "ref.tsv hyp.tsv languages.tsv nbest.tsv scores.json recogs.txt errs.txt"
_RUN = "checkpoints model config.yaml log.jsonl report.json tensorboard"
_ADAPTING = r"\Amodel:\n(.*\n)*data: {min_seconds: 0.2, max_seconds: 30"
_SIGNS = {
    "prepare": [
        _report_with("g2p|label_field", _CORPUS),
        _Sign("report.json", r'\A{\n  "format_version": 1,\n  "total": ', "report.json"),
    ],
    "combine": [_report_with("combined", _CORPUS)],
    "tokens": [_report_with("tokens", "tokens.txt")],
    "report": [_Sign("*.html", r"<title>Corpus: .*</title>\n<style>\n  :root { color-scheme", "<marker>")],
    "decode": [_report_with("without_reference", _DECODE)],
    "audit": [_Sign("audit.tsv", r"\Aid\tlanguage\tdistance\tlabel\theard\n", "audit.tsv report.json teachers.json")],
    "pseudo-label": [_report_with("thresholds", f"report.html teachers.json {_CORPUS}")],
    "train": [
        _Sign("checkpoints/step-*/progress.json", '"data_digest": ', _RUN),
        _Sign("tensorboard/../config.yaml", r"\Amodel:\n(.*\n)*pseudo_weight: .*\nhead_start: ", _RUN),
        _Sign("best/validation.json", '"dev_digest": ', "best"),
    ],
    "finetune": [
        _Sign("start/../config.yaml", _ADAPTING, "start data before after"),
        _Sign("../start/../config.yaml", _ADAPTING, f"report.json {_CORPUS} {_DECODE}"),
    ],
    "export": [_Sign("LICENCES.txt", r"\nModel: \w+\n\Z", "LICENCES.txt tokens.txt model.pth *.onnx *.onnx.data")],
    "results": [_Sign("results.json", r'\A\[\n  {\n    "model": .*\n    "test_set": ', "results.json")],
    "analyse": [
        _Sign("analysis.json", '"by feature": ', "analysis.json analysis.html <tables>"),
    ],
}
_NOT_YET_FILTERED = _Sign("teachers.json", r'\A{\n  "teachers": \[', "teachers.json")
_CHANGED_IN_PLACE = {"checkpoints", "tensorboard", "data", "before", "after"}
_SUBFOLDER_FILES = (
    r"cuts\.\d+\.jsonl\.gz|recording\.\d+\.tar"
    r"|(config|training|validation)\.json|model\.safetensors|(tokens|LICENCES)\.txt"
)
_MARKER_BYTES = 1 << 20


def recognised(folder: Path, command: str) -> Record:
    signs = _SIGNS.get(command, [])
    if command in ("pseudo-label", "audit") and not (folder / "report.json").exists():
        signs = [_NOT_YET_FILTERED]
    taken = {name for record in all_records(folder).values() for name in record.made}
    record = Record()
    for sign in signs:
        for marker in folder.glob(sign.marker):
            if marker.name in taken or not _shows(marker, sign):
                continue
            for path in _named(folder, sign, marker):
                if path.name not in taken:
                    record.made[path.name] = _as_made(path)
    return record


def _shows(marker: Path, sign: _Sign) -> bool:
    if not marker.is_file():
        return False
    with marker.open(encoding="utf-8", errors="replace") as file:
        return bool(re.search(sign.pattern, file.read(_MARKER_BYTES)))


def _named(folder: Path, sign: _Sign, marker: Path) -> list[Path]:
    patterns = sign.names.split()
    paths = [path for pattern in patterns for path in folder.glob(pattern)]
    if "<marker>" in patterns:
        paths.append(marker)
    if "<tables>" in patterns:
        tables = msgspec.json.decode(marker.read_bytes())
        names = {f"{stem}.tsv" for n, name in enumerate(tables) for stem in (name.replace(" ", "-"), f"by-column-{n}")}
        paths += [path for path in folder.iterdir() if path.name in names]
    if "<splits>" in patterns and (folder / "corpus.json").exists():
        splits = msgspec.json.decode((folder / "corpus.json").read_bytes())["splits"]
        paths += [path for path in folder.iterdir() if path.name in splits]
    return paths


def _as_made(path: Path) -> Made:
    if path.name in _CHANGED_IN_PLACE or not path.is_dir():
        return Made()
    return Made(files=[child.name for child in path.iterdir() if re.fullmatch(_SUBFOLDER_FILES, child.name)])
