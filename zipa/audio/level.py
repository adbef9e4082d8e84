"""Bringing audio that is too quiet or too loud to the level at which models were trained."""

import numpy as np

_FRAME = 320
_LOUD_FRAMES = 5
"""A waveform's level is that of the quietest of its few loudest frames, so that a click does not count."""
_ORDINARY_DB = (-28.0, -2.0)
_TYPICAL_DB = -15.0
_LEAST_CONTRAST_DB = 6.0


def at_ordinary_level(waveform: np.ndarray) -> np.ndarray:
    """The same array if its level is ordinary already, and for silence and steady quiet noise."""
    frames = waveform[: len(waveform) // _FRAME * _FRAME].reshape(-1, _FRAME)
    powers = frames.var(axis=1)
    levels = 10 * np.log10(np.sort(powers[powers > 0]))
    if not len(levels):
        return waveform
    level, floor = levels[-_LOUD_FRAMES:][0], levels[len(levels) // 10]
    is_too_quiet = level < _ORDINARY_DB[0] and level - floor >= _LEAST_CONTRAST_DB
    if is_too_quiet or level > _ORDINARY_DB[1]:
        return waveform * np.float32(10 ** ((_TYPICAL_DB - level) / 20))
    return waveform
