"""The account that every stage gives of its input: what was kept, dropped or rewritten, and why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import msgspec

from zipa.escaping import as_utf8
from zipa.files import read_versioned, write_json

FORMAT_VERSION = 1
NAMED_PER_REASON = 1000
"""Dropped items are all counted, but only this many are named for each reason."""


class Tally(msgspec.Struct):
    received: int = 0
    kept: int = 0
    kept_seconds: float = 0.0
    dropped: dict[str, int] = {}
    rewritten: dict[str, int] = {}

    def add(self, other: Tally) -> None:
        self.received += other.received
        self.kept += other.kept
        self.kept_seconds += other.kept_seconds
        _count(self.dropped, other.dropped)
        _count(self.rewritten, other.rewritten)


def _count(totals: dict[str, int], counts: Mapping[str, int]) -> None:
    for name, count in counts.items():
        totals[name] = totals.get(name, 0) + count


class Report(msgspec.Struct):
    languages: dict[str, Tally] = {}
    dropped_items: dict[str, dict[str, str]] = {}
    """Reason, then item id, then what was found."""

    def keep(self, language: str, seconds: float, rewritten: Mapping[str, int] | None = None, count: int = 1) -> None:
        self._tally(language).add(Tally(count, count, seconds, rewritten=dict(rewritten or {})))

    def drop(self, language: str, item: str, reason: str, detail: str = "") -> None:
        self._tally(language).add(Tally(received=1, dropped={reason: 1}))
        self._name(reason, item, detail)

    def withdraw(self, language: str, item: str, seconds: float, reason: str, detail: str = "") -> None:
        """Drop an item that was counted as kept."""
        self.keep(language, -seconds, count=-1)
        self.drop(language, item, reason, detail)

    def merge(self, other: Report) -> None:
        for language, tally in other.languages.items():
            self._tally(language).add(tally)
        for reason, items in other.dropped_items.items():
            for item, detail in items.items():
                self._name(reason, item, detail)

    def total(self) -> Tally:
        total = Tally()
        for tally in self.languages.values():
            total.add(tally)
        return total

    def summary(self) -> str:
        total = self.total()
        reasons = ", ".join(f"{reason}: {count}" for reason, count in Counter(total.dropped).most_common())
        kept = f"kept {total.kept} of {total.received} utterances, {total.kept_seconds / 3600:.2f} h"
        return f"{kept}; dropped for {reasons}" if reasons else kept

    def write(self, folder: Path, **facts: object) -> None:
        """Write `folder/report.json`, with any further `facts` of the stage."""
        account = {"total": self.total(), "languages": self.languages, "dropped_items": self.dropped_items}
        write_json(folder / "report.json", msgspec.to_builtins({"format_version": FORMAT_VERSION, **facts, **account}))

    def _tally(self, language: str) -> Tally:
        return self.languages.setdefault(language, Tally())

    def _name(self, reason: str, item: str, detail: str) -> None:
        items = self.dropped_items.setdefault(reason, {})
        if len(items) < NAMED_PER_REASON:
            items[as_utf8(item)] = as_utf8(detail)


def read_report(folder: Path) -> Report:
    return read_versioned(folder / "report.json", Report, FORMAT_VERSION)
