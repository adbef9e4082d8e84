"""Converting one language's text, with each distinct word converted once."""

import itertools
from collections.abc import Sequence

from zipa.errors import LabelError
from zipa.g2p.methods import Method
from zipa.g2p.words import spoken_runs, spoken_words


class Converter:
    """Each word goes to the first method that knows it."""

    def __init__(self, language: str, methods: Sequence[Method]) -> None:
        self._language, self._methods = language, methods
        self.name = ",".join(method.name for method in methods) or "none"
        self._words: dict[str, str] = {}
        self._runs: dict[str, str] = {}
        """By what stands between two spaces, punctuation and all, so that a familiar text costs only look-ups."""
        self._failures: dict[str, LabelError] = {}

    def __call__(self, texts: Sequence[str]) -> list[str | LabelError]:
        """For each text, its IPA with spaces between words, or why it has none."""
        if not self._methods:
            return [LabelError("no G2P for the language", "choose one with --g2p")] * len(texts)
        self._learn(set(" ".join(texts).split()).difference(self._runs, self._failures))
        results: list[str | LabelError] = []
        for text in texts:
            try:
                results.append(" ".join(filter(None, map(self._runs.__getitem__, spoken_runs(text)))))
            except KeyError as error:
                results.append(self._failures[error.args[0]])
            except LabelError as error:
                results.append(error)
        return results

    def _learn(self, runs: set[str]) -> None:
        spoken = {}
        for run in runs:
            try:
                spoken[run] = spoken_words(run, self._language)
            except LabelError as error:
                self._failures[run] = error.with_traceback(None)
        waiting = sorted(set(itertools.chain(*spoken.values())).difference(self._words))
        for method in self._methods:
            found = method(waiting) if waiting else {}
            self._words.update(found)
            waiting = [word for word in waiting if word not in found]
        for run, words in spoken.items():
            try:
                self._runs[run] = " ".join(map(self._words.__getitem__, words))
            except KeyError as error:
                self._failures[run] = LabelError("word with no known pronunciation", error.args[0])
