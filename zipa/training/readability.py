"""Stopping a run whose audio cannot be read, before it has learnt from what little is left."""

import math

from zipa.console import log
from zipa.data.index import CutIndex
from zipa.errors import ZipaError, some

MOST_UNREADABLE = 0.01
_WINDOW_CUTS = 5000
_STANDARD_ERRORS = 5


class Readability:
    """Of one loader. All ranks are told the same, so all decide alike."""

    def __init__(self, index: CutIndex, cuts: int) -> None:
        self._source, self._cuts = index.source, cuts
        self._faults: dict[str, str] = {}
        self._drawn = self._failed = 0
        sample = index.audio_sample
        if sample.known_share > MOST_UNREADABLE or _is_too_many(sample.failed, sample.size, len(index)):
            self._stop(max(sample.known_share, sample.failed / sample.size), sample.fault)

    def note(self, drawn: int, faults: dict[str, str]) -> None:
        """`faults` has, by id, what was wrong with those of the `drawn` cuts that could not be read."""
        self._faults.update(faults)
        self._drawn += drawn
        self._failed += len(faults)
        fault = next(iter(faults.values()), "")
        if len(self._faults) > MOST_UNREADABLE * self._cuts:
            self._stop(max(len(self._faults) / self._cuts, self._failed / self._drawn), fault)
        # A large corpus need not be read through to know.
        if faults and self._drawn < self._cuts and _is_too_many(self._failed, self._drawn, self._cuts):
            self._stop(self._failed / self._drawn, fault)
        if self._drawn >= _WINDOW_CUTS:
            self._drawn = self._failed = 0

    def warn(self) -> None:
        if self._faults:
            names = some(list(self._faults), 5)
            log.warning("left out %d cuts of %s whose audio is unreadable: %s", len(self._faults), self._source, names)

    def _stop(self, share: float, fault: str) -> None:
        raise ZipaError(
            f"the audio of about {share:.0%} of the cuts in {self._source} is unreadable, and training allows "
            f"{MOST_UNREADABLE:.0%}; restore it, or make the cuts again. For one: {fault}"
        )


def _is_too_many(failed: int, drawn: int, cuts: int) -> bool:
    """Whether so many failures among `drawn` of all `cuts` are beyond chance, if the allowed share is unreadable."""
    expected = MOST_UNREADABLE * drawn
    return failed > (expected if drawn >= cuts else expected + _STANDARD_ERRORS * math.sqrt(expected + 1))
