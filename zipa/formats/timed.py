"""Phones with times, and the files in which they are written."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from zipa.formats import elan, textgrid
from zipa.formats.table import table_row
from zipa.formats.tiers import Interval

SUFFIXES = {"tsv": ".tsv", "json": ".json", "ctm": ".ctm", "textgrid": ".TextGrid", "eaf": ".eaf"}
TABLE_HEADER = table_row("path", "start", "end", "ipa", "confidence", "alternatives")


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

    audio: Path
    seconds: float
    phones: list[Phone]
    tiers: dict[str, list[Interval]]
    """Of longer units than phones."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Further entries for JSON."""
    channel: int | None = None

    def written(self, form: str, base: Path | None = None, prefix: str = "") -> str:
        """In one of `SUFFIXES`' forms; a table has no header. Tiers are added to a copy of any `base` file."""
        if form == "tsv":
            rows = ((f"{p.start:.3f}", f"{p.end:.3f}", p.ipa, f"{p.confidence:.3f}", p.doubts()) for p in self.phones)
            return "".join(table_row(str(self.audio), *row) for row in rows)
        if form == "ctm":
            name = re.sub(r"[\s;]", "_", self.audio.stem) + f" {self.channel or 1}"
            return "".join(
                f"{name} {p.start:.3f} {p.end - p.start:.3f} {p.ipa} {p.confidence:.3f}\n" for p in self.phones
            )
        if form == "json":
            tiers = {name: [interval._asdict() for interval in intervals] for name, intervals in self.tiers.items()}
            whole = {"path": str(self.audio), **self.facts, "phones": [phone.as_json() for phone in self.phones]}
            return json.dumps(whole | {"tiers": tiers}, ensure_ascii=False) + "\n"
        by_phone = {
            "phones": [Interval(p.start, p.end, p.ipa) for p in self.phones],
            "confidence": [Interval(p.start, p.end, f"{p.confidence:.2f}") for p in self.phones],
            "alternatives": [Interval(p.start, p.end, p.doubts()) for p in self.phones if p.alternatives],
        }
        named = {prefix + name: intervals for name, intervals in (self.tiers | by_phone).items()}
        if form == "eaf":
            return elan.with_tiers(base.read_bytes() if base else elan.empty(self.audio), named)
        return textgrid.with_tiers(base.read_bytes() if base else textgrid.empty(self.seconds), named)
