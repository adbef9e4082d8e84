"""Placing a transcript's words and phones in a recording, and finding where it does not fit."""

import itertools
from functools import cache

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.read import AudioInput
from zipa.backends.base import Backend
from zipa.errors import AudioError, LabelError, ZipaError
from zipa.formats.tiers import Interval
from zipa.formats.timed import Phone
from zipa.inference.boundaries import with_boundaries
from zipa.inference.ctc_output import ctc_output
from zipa.inference.pipeline import Advance
from zipa.inference.results import Alignment, Origin
from zipa.inference.words import Word
from zipa.ipa.tokens import BLANK
from zipa.search.forced import ANY, forced_path

LONGEST_HOURS = 10
_UNHEARD, _WINDOW, _MOST_WRONG = 0.02, 31, 0.6
"""A token below this probability was not heard. A window of events does not fit if this share of them is wrong."""


def align(backend: Backend, audio: AudioInput, words: list[Word], advance: Advance | None = None) -> Alignment:
    @cache
    def spelt(phone: str) -> list[int]:
        try:
            return backend.tokens.encode(phone)[0]
        except LabelError:
            return [ANY]

    if audio.stated_seconds() > LONGEST_HOURS * 3600:
        raise ZipaError(f"{audio} is longer than {LONGEST_HOURS} hours; align it in parts")
    names = [phone for word in words for phone in word.phones]
    label = np.fromiter(itertools.chain.from_iterable(map(spelt, names)), np.int64)
    log_probs, cues, seconds = ctc_output(backend, audio, advance)
    if len(label) > len(log_probs) or (path := forced_path(log_probs, label)) is None:
        raise AudioError(f"the transcript does not fit {audio}: it has {len(names)} phones for {seconds:.2f} s")

    frames = np.flatnonzero(path >= 0)
    token_starts = np.searchsorted(path[frames], np.arange(len(label)))
    probabilities = np.exp(np.maximum.reduceat(log_probs[frames, label[path[frames]]], token_starts)) * (label != ANY)
    timing = backend.timing
    times = timing.first_frame_seconds + np.arange(len(path) + 1) * timing.frame_samples / SAMPLE_RATE
    opening = np.cumsum([0, *(len(spelt(name)) for name in names[:-1])])
    firsts, lasts = frames[token_starts[opening]], frames[np.append(token_starts[opening[1:]], len(frames)) - 1]
    columns = (x.tolist() for x in (times[firsts], times[lasts + 1], np.minimum.reduceat(probabilities, opening)))
    phones = with_boundaries(list(map(Phone, names, *columns)), cues, seconds)

    edges = itertools.pairwise(itertools.accumulate((len(word.phones) for word in words), initial=0))
    spans = [Interval(phones[i].start, phones[j - 1].end, w.written) for w, (i, j) in zip(words, edges, strict=True)]
    known = label[opening] != ANY
    misfits = _misfits(times[firsts[known]], probabilities[opening[known]], times[_unwritten(log_probs, path)], seconds)
    return Alignment(phones, spans, misfits, seconds, Origin(audio.path, audio.channel))


def _unwritten(log_probs: np.ndarray, path: np.ndarray) -> np.ndarray:
    """The frames where the model begins a token and the transcript has nothing near."""
    best = log_probs.argmax(1)
    near_a_token = np.convolve(path >= 0, np.ones(3))[1:-1] > 0
    return np.flatnonzero((best != BLANK) & (np.diff(best, prepend=BLANK) != 0) & ~near_a_token)


def _misfits(written: np.ndarray, probabilities: np.ndarray, unwritten: np.ndarray, seconds: float) -> list[Interval]:
    """An event is a written phone, which is wrong if it was not heard, or an unwritten sound, which always is."""
    order = np.argsort(times := np.concatenate([written, unwritten]))
    times, wrong = times[order], np.concatenate([probabilities < _UNHEARD, np.ones(len(unwritten), bool)])[order]
    if not (size := min(_WINDOW, len(wrong))):
        return []
    too_wrong = np.convolve(wrong, np.ones(size), "valid") > _MOST_WRONG * size
    runs = np.flatnonzero(np.diff(np.convolve(too_wrong, np.ones(size)) > 0, prepend=False, append=False)).reshape(
        -1, 2
    )
    spans = (times[start:end][wrong[start:end]] for start, end in runs)
    return [Interval(round(float(t[0]), 3), round(min(float(t[-1]) + 0.01, seconds), 3), "does not fit") for t in spans]
