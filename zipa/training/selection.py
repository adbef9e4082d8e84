"""Which cuts of a corpus a run trains on."""

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.data.held_out import HeldOut
from zipa.data.index import CutIndex
from zipa.errors import HELD_OUT, ZipaError
from zipa.ipa.languages import language_code
from zipa.report import NAMED_PER_REASON, Report, Tally
from zipa.training.config import DataConfig


class Selection:
    def __init__(self, index: CutIndex, config: DataConfig, held_out: HeldOut | None, pseudo: bool) -> None:
        self._index, self._usable = index, np.ones(len(index), bool)
        self.excluded = Report()
        """The cuts that no epoch holds."""
        self.excluded.merge(index.left_out)
        self._exclude(
            index.samples < max(config.min_seconds * SAMPLE_RATE, 1), f"shorter than {config.min_seconds:g} s"
        )
        self._exclude(index.samples > config.max_seconds * SAMPLE_RATE, f"longer than {config.max_seconds:g} s")
        leaks = np.zeros(len(index), bool)
        leaks[held_out.rows_of(index) if held_out else []] = True
        self._exclude(leaks, HELD_OUT)
        self.leaks = np.flatnonzero(leaks)
        if not pseudo and (config.multilingual_share < 1 or config.max_english_cuts or config.max_other_cuts):
            self._mix_languages(config)
        self.rows = np.flatnonzero(self._usable)
        if not len(self.rows):
            raise ZipaError(f"nothing to train on in {index.source}: {self.excluded.summary()}")

    def _mix_languages(self, config: DataConfig) -> None:
        index = self._index
        english = np.array([language_code(name) == "eng" for name in index.languages])[index.language_ids]
        # Whatever the run's seed, a smaller share or number is part of a larger one.
        draws = np.random.default_rng(0).random(len(index))
        self._exclude(~english & (draws >= config.multilingual_share), "beyond data.multilingual_share")
        if config.max_english_cuts:
            self._keep_lowest(english, draws, config.max_english_cuts, "beyond data.max_english_cuts")
        if config.max_other_cuts:
            count = round(config.max_other_cuts * config.multilingual_share)
            self._keep_lowest(~english, draws, count, "beyond data.max_other_cuts")

    def _keep_lowest(self, among: np.ndarray, draws: np.ndarray, count: int, reason: str) -> None:
        own = draws[among & self._usable]
        if count < len(own):
            self._exclude(among & (draws >= np.partition(own, count)[count]), reason)

    def _exclude(self, chosen: np.ndarray, reason: str) -> None:
        index, rows = self._index, np.flatnonzero(chosen & self._usable)
        self._usable[rows] = False
        for row in rows[:NAMED_PER_REASON].tolist():
            self.excluded.drop(index.language(row), index.id(row), reason)
        counts = np.bincount(index.language_ids[rows[NAMED_PER_REASON:]]).tolist()
        rest = {index.languages[i]: Tally(n, dropped={reason: n}) for i, n in enumerate(counts) if n}
        self.excluded.merge(Report(rest))
