"""Time-aligned annotation: Praat's TextGrid and ELAN's EAF."""

import io
from pathlib import Path
from typing import NamedTuple

from zipa.errors import LabelError
from zipa.files import decode_text


class Interval(NamedTuple):
    start: float
    end: float
    label: str


def read_tiers(path: Path) -> dict[str, list[Interval]]:
    """Each interval tier by name, in order of time and without its empty intervals."""
    return parse_tiers(path.read_bytes(), path.name)


def parse_tiers(data: bytes, name: str) -> dict[str, list[Interval]]:
    try:
        tiers = _elan(data) if name.lower().endswith(".eaf") else _textgrid(decode_text(data, name))
    except Exception as error:  # neither parser has an error type of its own for a damaged file
        raise LabelError("unreadable annotation", f"{name}: {error}"[:200]) from None
    return {
        tier: sorted(Interval(float(start), float(end), text.strip()) for start, end, text in entries if text.strip())
        for tier, entries in tiers.items()
    }


def _textgrid(text: str) -> dict[str, list[tuple[float, float, str]]]:
    from praatio.utilities.textgrid_io import parseTextgridStr

    tiers = parseTextgridStr(text)["tiers"]
    return {tier["name"]: tier["entries"] for tier in tiers if tier["class"] == "IntervalTier"}


def _elan(data: bytes) -> dict[str, list[tuple[float, float, str]]]:
    from pympi import Elan

    document = Elan.Eaf()
    document.remove_tier("default")
    Elan.parse_eaf(io.BytesIO(data), document, suppress_version_warning=True)
    tiers = {}
    for name in document.get_tier_names():
        # Parts that subdivide one annotation share its times, so together they are one interval.
        joined: dict[tuple[int, int], list[str]] = {}
        for start, end, text, *_ in document.get_annotation_data_for_tier(name):
            joined.setdefault((start, end), []).append(text or "")
        tiers[name] = [(start / 1000, end / 1000, " ".join(texts)) for (start, end), texts in joined.items()]
    return tiers
