"""A program that asks espeak-ng's library for phonemes. Arguments: the library, its data folder, and a voice.

It prints the library's version, and then a line of phonemes for each line of its input. espeak-ng's own program would
also make the sound, and take thirty times as long. In a process of its own, a crash of the library costs one word.
"""

import ctypes
import os
import sys

SEPARATOR = "_"
NO_SUCH_VOICE = 3
_SYNCHRONOUS, _DO_NOT_EXIT, _UTF_8, _IPA = 2, 0x8000, 1, 2


def main(path: str, data: str, voice: str) -> int:
    library = ctypes.CDLL(path)
    library.espeak_Info.restype = library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    if library.espeak_Initialize(_SYNCHRONOUS, 0, data.encode() or None, _DO_NOT_EXIT) <= 0:
        return 1
    if library.espeak_SetVoiceByName(voice.encode()):
        return NO_SUCH_VOICE
    with os.fdopen(sys.stdout.fileno(), "wb", buffering=0) as output:
        output.write(library.espeak_Info(None) + b"\n")
        for line in sys.stdin.buffer.read().splitlines():
            position, clauses = ctypes.c_char_p(line), []
            while position.value is not None:
                clauses.append(
                    library.espeak_TextToPhonemes(ctypes.byref(position), _UTF_8, _IPA | ord(SEPARATOR) << 8)
                )
            output.write(b" ".join(filter(None, clauses)) + b"\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
