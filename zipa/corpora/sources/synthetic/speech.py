"""Speech from espeak-ng, cut into its phonemes."""

import io
import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zipa.corpora.sources.synthetic import worker
from zipa.errors import ZipaError
from zipa.g2p.espeak_library import run_worker

_TRANSITIONS = "_", ";"
"""Pauses, and the movement from a close front vowel to the next vowel."""


class Request(NamedTuple):
    text: str
    """Phonemes in double square brackets, and the punctuation that sets the intonation."""
    speed: int = 130
    """In words a minute."""
    pitch: int = 50
    pitch_range: int = 50
    volume: int = 50
    """At espeak-ng's default of 100, some voices clip."""


class Segment(NamedTuple):
    phoneme: str
    """espeak-ng's name for it."""
    samples: np.ndarray


def speak(voice: str, requests: Sequence[Request]) -> list[list[Segment]]:
    """The phonemes as spoken, after the language's rules. A pause or a transition belongs to the phoneme before it.

    `voice` is a language, and optionally `+` and a variant.
    """
    done = run_worker(worker.__file__, voice, "".join(json.dumps(request._asdict()) + "\n" for request in requests))
    if done.returncode:
        raise ZipaError(f"espeak-ng could not speak with the voice '{voice}'; install its package again")
    output = io.BytesIO(done.stdout)
    return [_read_speech(output) for _ in requests]


def _read_speech(output: io.BytesIO) -> list[Segment]:
    header = json.loads(output.readline())
    waveform = np.frombuffer(output.read(2 * header["samples"]), np.int16) / 2**15
    spoken = [(phoneme, start) for phoneme, start in header["starts"] if not phoneme.startswith(_TRANSITIONS)]
    pieces = np.split(waveform, [start for _, start in spoken])[1:]
    return [Segment(phoneme, piece) for (phoneme, _), piece in zip(spoken, pieces, strict=True)]
