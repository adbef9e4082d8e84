"""Phones with times, and the files in which they are written."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from zipa.errors import ZipaError, unknown
from zipa.escaping import json_text
from zipa.files import write_text
from zipa.formats import textgrid
from zipa.formats.naming import one_word
from zipa.formats.table import table_row
from zipa.formats.tiers import Interval

SUFFIXES = {"tsv": ".tsv", "json": ".json", "ctm": ".ctm", "textgrid": ".TextGrid", "eaf": ".eaf"}
TABLE_HEADER = table_row("path", "start", "end", "ipa", "confidence", "alternatives")
_UNNAMED = "audio"


class Alternative(NamedTuple):
    ipa: str
    confidence: float


@dataclass(frozen=True)
class Phone:
    ipa: str
    start: float
    end: float
    confidence: float
    """The least of the model's probabilities for the phone's tokens."""
    alternatives: tuple[Alternative, ...] = ()
    """What else the model considered here, best first."""

    def as_json(self) -> dict[str, Any]:
        others = [{"ipa": ipa, "confidence": round(confidence, 4)} for ipa, confidence in self.alternatives]
        return vars(self) | {"confidence": round(self.confidence, 4), "alternatives": others}

    def doubts(self) -> str:
        return " ".join(f"{ipa}:{confidence:.2f}" for ipa, confidence in self.alternatives)


@dataclass(frozen=True)
class Document:
    """All that is written about one recording."""

    audio: Path | None
    """None for an array or for bytes."""
    seconds: float
    phones: list[Phone]
    tiers: dict[str, list[Interval]]
    """Of longer units than phones."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Further entries for JSON."""
    channel: int | None = None
    name: str | None = None
    """The recording's id in CTM. By default it is the stem of the audio's name."""

    def written(self, form: str, base: Path | None = None, prefix: str = "", folder: Path | None = None) -> str:
        """In one of `SUFFIXES`' forms; a table has no header.

        Args:
            form: The name of the format.
            base: A TextGrid or EAF file, to a copy of which the tiers are added.
            prefix: Put before the name of each tier.
            folder: Where a new EAF file will be, so that it can link to the audio by a relative path too.
        """
        match form:
            case "tsv":
                return _tsv(self)
            case "ctm":
                return _ctm(self)
            case "json":
                return _json(self)
            case "textgrid":
                return _textgrid(self, base, prefix)
            case "eaf":
                return _eaf(self, base, prefix, folder)
        raise unknown("format", form, SUFFIXES)

    def file_text(self, form: str, base: Path | None = None, prefix: str = "", folder: Path | None = None) -> str:
        """The same, with a table's header."""
        return (TABLE_HEADER if form == "tsv" else "") + self.written(form, base, prefix, folder)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file in the format that its suffix names. One that is there already is replaced."""
        path = Path(path)
        form = path.suffix.lower().removeprefix(".")
        if form not in SUFFIXES:
            raise ZipaError(f"cannot tell a format from the name {path}; end it with {', '.join(SUFFIXES.values())}")
        write_text(path, self.file_text(form, folder=path.parent))


def _tsv(document: Document) -> str:
    path = str(document.audio or document.name or "")
    return "".join(
        table_row(path, f"{phone.start:.3f}", f"{phone.end:.3f}", phone.ipa, f"{phone.confidence:.3f}", phone.doubts())
        for phone in document.phones
    )


def _ctm(document: Document) -> str:
    name = one_word(document.name or (document.audio.stem if document.audio else _UNNAMED))
    channel = document.channel or 1
    return "".join(
        f"{name} {channel} {phone.start:.3f} {phone.end - phone.start:.3f} {phone.ipa} {phone.confidence:.3f}\n"
        for phone in document.phones
    )


def _json(document: Document) -> str:
    path = str(document.audio) if document.audio else None
    phones = [phone.as_json() for phone in document.phones]
    tiers = {name: [interval._asdict() for interval in intervals] for name, intervals in document.tiers.items()}
    return json_text({"path": path, **document.facts, "phones": phones, "tiers": tiers})


def _textgrid(document: Document, base: Path | None, prefix: str) -> str:
    data = base.read_bytes() if base else textgrid.empty(document.seconds)
    return textgrid.with_tiers(data, _all_tiers(document, prefix))


def _eaf(document: Document, base: Path | None, prefix: str, folder: Path | None) -> str:
    from zipa.formats import elan  # only this format waits for the XML parser to load

    data = base.read_bytes() if base else elan.empty(document.audio, folder)
    return elan.with_tiers(data, _all_tiers(document, prefix))


def _all_tiers(document: Document, prefix: str) -> dict[str, list[Interval]]:
    phones = document.phones
    by_phone = {
        "phones": [Interval(p.start, p.end, p.ipa) for p in phones],
        "confidence": [Interval(p.start, p.end, f"{p.confidence:.2f}") for p in phones],
        "alternatives": [Interval(p.start, p.end, p.doubts()) for p in phones if p.alternatives],
    }
    return {prefix + name: intervals for name, intervals in (document.tiers | by_phone).items()}
