"""Converting one language's text, with each distinct word converted once."""

import itertools
from collections.abc import Collection, Sequence

from zipa.errors import LabelError
from zipa.g2p.dictionaries import Letters, Lexicon
from zipa.g2p.method import Method, Pronunciation, joined
from zipa.g2p.words import PUNCTUATION, spoken_runs, spoken_words
from zipa.ipa.normalise import FULL, normalise, segment
from zipa.ipa.symbols import LETTERS


class _Remembered:
    """A method that works each word out only once."""

    def __init__(self, method: Method) -> None:
        self.name, self._method = method.name, method
        self._answers: dict[str, Pronunciation | None] = {}

    def __call__(self, words: Sequence[str]) -> dict[str, Pronunciation]:
        new = dict.fromkeys(word for word in words if word not in self._answers)
        self._answers.update(new | self._method(list(new)))
        return {word: found for word in words if (found := self._answers[word])}


class Converter:
    """Each word goes to the first method that gives IPA for it."""

    def __init__(self, language: str, methods: Sequence[Method]) -> None:
        own = itertools.takewhile(lambda method: isinstance(method, Lexicon | Letters), methods)
        self._own: list[Method] = [_Remembered(method) for method in own]
        """The user's files that come first. They are asked about whole runs, and then about words."""
        self._language, self._methods = language, [*self._own, *methods[len(self._own) :]]
        self.name = ",".join(method.name for method in methods) or "none"
        self._words: dict[str, Pronunciation | LabelError] = {}
        self._runs: dict[str, list[Pronunciation]] = {}
        """By what stands between two spaces, punctuation and all, so that a familiar text costs only look-ups."""
        self._ipa: dict[str, str] = {}
        self._failures: dict[str, LabelError] = {}

    def __call__(self, texts: Sequence[str]) -> list[str | LabelError]:
        """For each text, its IPA with spaces between words, or why it has none."""
        split: list[list[str] | LabelError] = []
        for text in texts:
            try:
                split.append(spoken_runs(text))
            except LabelError as error:
                split.append(error)
        self._learn({run for runs in split if isinstance(runs, list) for run in runs})
        return [runs if isinstance(runs, LabelError) else self._as_ipa(runs) for runs in split]

    def pronunciations(self, runs: Sequence[str]) -> list[Pronunciation | LabelError]:
        """For each of `spoken_runs`, with its phones."""
        self._learn(set(runs))
        return [self._failures.get(run) or joined([_divided(word) for word in self._runs[run]]) for run in runs]

    def _as_ipa(self, runs: list[str]) -> str | LabelError:
        try:
            return " ".join(filter(None, map(self._ipa.__getitem__, runs)))
        except KeyError as error:
            return self._failures[error.args[0]]

    def _learn(self, runs: set[str]) -> None:
        runs = {run for run in runs if run not in self._ipa and run not in self._failures}
        if not self._methods:
            self._failures.update(dict.fromkeys(runs, LabelError("no G2P for the language", "choose one with --g2p")))
            return
        spoken = {run: [form] for run, form in self._as_listed(runs).items()}
        for run in runs.difference(spoken):
            try:
                spoken[run] = spoken_words(run, self._language)
            except LabelError as error:
                self._failures[run] = error.with_traceback(None)
        self._convert({word for words in spoken.values() for word in words if word not in self._words})
        for run, words in spoken.items():
            found = [self._words[word] for word in words]
            if failure := next((each for each in found if isinstance(each, LabelError)), None):
                self._failures[run] = failure
            else:
                self._runs[run] = [each for each in found if isinstance(each, Pronunciation)]
                self._ipa[run] = " ".join(each.ipa for each in self._runs[run])

    def _as_listed(self, runs: Collection[str]) -> dict[str, str]:
        """The runs that a user's own file reads as they stand, such as `e-mail`, `Dr.` or `7a'`, each with its form."""
        forms = {run: (run, run.strip(PUNCTUATION)) for run in runs} if self._own else {}
        asked = [form for pair in forms.values() for form in pair if form]
        known = {form for method in self._own for form in method(asked)}
        return {run: form for run, pair in forms.items() if (form := next((x for x in pair if x in known), None))}

    def _convert(self, words: set[str]) -> None:
        waiting = sorted(words)
        not_ipa: dict[str, str] = {}
        for method in self._methods:
            for word, found in (method(waiting) if waiting else {}).items():
                if _is_ipa(found.ipa):
                    self._words[word] = found
                else:
                    not_ipa.setdefault(word, f"{word}: {method.name} gives '{found.ipa}'")
            waiting = [word for word in waiting if word not in self._words]
        for word in waiting:
            kind = "number with no known reading" if word.isdecimal() else "word with no known pronunciation"
            self._words[word] = LabelError(kind, not_ipa.get(word, word))


def _is_ipa(ipa: str) -> bool:
    text, _, foreign = normalise(ipa, FULL)
    return not foreign and not LETTERS.isdisjoint(text)


def _divided(word: Pronunciation) -> Pronunciation:
    return word if word.phones else word._replace(phones=tuple(segment(normalise(word.ipa, FULL).text)))
