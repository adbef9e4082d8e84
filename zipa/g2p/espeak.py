"""espeak-ng, from the system's package."""

import re
import subprocess
from collections.abc import Sequence
from functools import cache

import regex

from zipa.errors import ZipaError
from zipa.g2p import espeak_worker
from zipa.g2p.espeak_library import run_worker
from zipa.g2p.espeak_symbols import as_ipa
from zipa.g2p.method import Pronunciation, Unavailable
from zipa.ipa.languages import scripts_of, short_code

_VOICES = {
    "eng": "en-us",
    "kmr": "ku",
    "nor": "nb",
    "hbs": "hr",
    "cmn": "cmn",
    "yue": "yue",
    "por": "pt-br",
    "spa": "es-419",
}
"""Where a voice is not named by the language's two-letter code. Most Portuguese and Spanish speakers are American."""
_LONGEST_WORD = 100
_FLAG = re.compile(r"\([a-z-]+\)")


class NoVoice(ZipaError):
    """espeak-ng does not know the language."""


def default_voice(language: str) -> str:
    return _VOICES.get(language) or short_code(language)


class Espeak:
    def __init__(self, voice: str, language: str) -> None:
        self._voice = voice
        self.name = f"espeak:{voice}@{_version(voice)}"
        scripts = "".join(rf"\p{{scx={script}}}" for script in scripts_of(language))
        # It would read any other letters out by name.
        self._readable = regex.compile(rf"[{scripts}\p{{M}}\p{{Lm}}']+|[\p{{Latin}}\p{{M}}']+|[1-9][0-9]{{0,8}}|0")

    def __call__(self, words: Sequence[str]) -> dict[str, Pronunciation]:
        known = _known(self._voice)
        readable = [word for word in words if len(word) <= _LONGEST_WORD and self._readable.fullmatch(word)]
        new = [word for word in readable if word not in known]
        # At the end of a clause, a word of one letter is read as that letter's name.
        lines = _phonemes(self._voice, [f"{word} {word}" if _is_one_letter(word) else word for word in new])
        known.update((word, self._as_ipa(word, line)) for word, line in zip(new, lines, strict=True))
        return {word: Pronunciation(known[word]) for word in readable if known[word]}

    def _as_ipa(self, word: str, line: str) -> str:
        if _FLAG.search(line) and not word.isascii():  # it has gone over to English, to name a letter
            return ""
        parts = _FLAG.sub("", line).split()
        if _is_one_letter(word):
            parts = parts[:1]
        elif len(parts) > 2 and not word.isdecimal() and len(parts) > len(word) / 2:  # it has spelt the word out
            return ""
        return as_ipa(" ".join(parts), self._voice)


def _is_one_letter(word: str) -> bool:
    return len(word) == 1 and word.isalpha()


@cache
def _known(_voice: str) -> dict[str, str]:
    """What has been asked in this process."""
    return {}


@cache
def _version(voice: str) -> str:
    done = _run(voice, [])
    if done.returncode == espeak_worker.NO_SUCH_VOICE:
        raise NoVoice(f"espeak-ng has no voice '{voice}'")
    if done.returncode:
        raise Unavailable("espeak-ng's library cannot be loaded; install the package espeak-ng again")
    return done.stdout.decode().strip()


def _phonemes(voice: str, texts: Sequence[str]) -> list[str]:
    lines: list[str] = []
    while len(lines) < len(texts):
        lines += _run(voice, texts[len(lines) :]).stdout.decode(errors="replace").split("\n")[1:-1]
        if len(lines) < len(texts):  # it crashed on the next one
            lines.append("")
    return lines


def _run(voice: str, texts: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
    return run_worker(espeak_worker.__file__, voice, "\n".join(texts))
