"""A program that has espeak-ng's library speak. Arguments: the library, its data folder, and a voice.

Each line of its input is a JSON object: a `text`, `speed`, `pitch`, `pitch_range` and `volume`. For each it writes a
line of JSON, with the number of samples and where each phoneme starts, and then the 16-bit samples.
The library keeps state from one word to the next, so only a fresh process repeats its output exactly.
"""

import ctypes
import json
import sys
from typing import Any

RATE = 22_050
"""espeak-ng's sample rate."""
_SYNCHRONOUS, _PHONEME_EVENTS, _DO_NOT_EXIT = 2, 1, 0x8000
_UTF_8, _PHONEME_INPUT, _END_PAUSE = 1, 0x100, 0x1000
_LAST_EVENT, _PHONEME_EVENT = 0, 7
_PARAMETERS = {"speed": 1, "volume": 2, "pitch": 3, "pitch_range": 4}


class _Event(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int),
        ("identifier", ctypes.c_uint),
        ("text_position", ctypes.c_int),
        ("length", ctypes.c_int),
        ("milliseconds", ctypes.c_int),
        ("sample", ctypes.c_int),
        ("user_data", ctypes.c_void_p),
        ("phoneme", ctypes.c_char * 8),
    )


def main(path: str, data: str, voice: str) -> int:
    library = ctypes.CDLL(path)
    rate = library.espeak_Initialize(_SYNCHRONOUS, 0, data.encode() or None, _PHONEME_EVENTS | _DO_NOT_EXIT)
    if rate != RATE or library.espeak_SetVoiceByName(voice.encode()):
        return 1
    # It seeds its noise from the clock. Before 1.52 it uses the C library's generator.
    (getattr(library, "espeak_ng_SetRandSeed", None) or library.srand)(1)
    samples = bytearray()
    starts: list[tuple[str, int]] = []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(_Event))
    def collect(block: int | None, count: int, events: Any) -> int:
        if block:
            samples.extend(ctypes.string_at(block, 2 * count))
        for event in events:
            if event.kind == _LAST_EVENT:
                break
            if event.kind == _PHONEME_EVENT:
                starts.append((event.phoneme.decode(errors="replace"), event.sample))
        return 0

    library.espeak_SetSynthCallback(collect)
    for request in map(json.loads, sys.stdin.buffer):
        for name, parameter in _PARAMETERS.items():
            library.espeak_SetParameter(parameter, request[name], 0)
        text = request["text"].encode()
        flags = _UTF_8 | _PHONEME_INPUT | _END_PAUSE
        library.espeak_Synth(text, ctypes.c_size_t(len(text) + 1), 0, 1, 0, flags, None, None)
        header = {"samples": len(samples) // 2, "starts": starts}
        sys.stdout.buffer.write(json.dumps(header).encode() + b"\n" + samples)
        samples.clear()
        starts.clear()
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
