"""What a model has learnt from, and on what terms."""

import re
import zipfile
from pathlib import Path

from zipa.data.provenance import is_non_commercial
from zipa.files import write_text
from zipa.models import released

Sources = list[dict[str, str]]
FILE_NAME = "LICENCES.txt"
_LISTED = re.compile(r"^- (.*) \(licence: (.*)\)$", re.M)
_CARD = re.compile(r"\A---\s*\n(?:(?!---).*\n)*?license: *['\"]?([\w.+-]+)")


def write_licences(sources: Sources, folder: Path, ending: str = "") -> None:
    restricted = any(is_non_commercial(source["licence"]) for source in sources)
    lines = ["This model has learnt from these sources, directly or through its teachers:"]
    lines += [f"- {source['name']} (licence: {source['licence']})" for source in sources]
    lines += ["NON-COMMERCIAL: at least one of them allows only non-commercial use."] * restricted
    write_text(folder / FILE_NAME, "\n".join(lines) + "\n" + ending)


def sources_of_file(path: Path, is_xeus: bool = False) -> Sources:
    """For weights that do not describe themselves: by their names, and by the files beside them."""
    if listed := _LISTED.findall(_text_of(path.with_name(FILE_NAME))):
        return [{"name": name, "licence": licence} for name, licence in listed]
    names = [*path.absolute().parts[-5:], *path.resolve().parts[-5:], _name_when_saved(path)]
    if release := released.release_behind(names, is_xeus):
        return [{"name": release.repository, "licence": release.licence}]
    return [{"name": path.name, "licence": licence_on_card(path.parent) or "unknown"}]


def licence_on_card(folder: Path) -> str | None:
    """From the head of a Hugging Face model card."""
    found = _CARD.match(_text_of(folder / "README.md"))
    return found[1] if found else None


def _text_of(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""


def _name_when_saved(path: Path) -> str:
    """PyTorch keeps it inside the file, so it survives renaming."""
    if not zipfile.is_zipfile(path):
        return ""
    with zipfile.ZipFile(path) as archive:
        return next(iter(archive.namelist()), "").partition("/")[0]
