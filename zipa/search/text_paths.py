"""The best CTC path that writes a text, in whichever tokens suit the model best."""

from collections import defaultdict

import numba
import numpy as np

from zipa.ipa.tokens import BLANK, WORD_START, TokenList

_FLOOR = -16.0
"""No token counts as less likely. One that the model did not hear then goes where it heard a sound that is left out."""
_BLANK_FLOOR = _FLOOR + 1
"""Higher, so that such a token takes only one frame."""


class TextAligner:
    def __init__(self, tokens: TokenList) -> None:
        self._ids: dict[str, list[int]] = defaultdict(list)
        for token, spelling in enumerate(tokens.spellings):
            if spelling:
                self._ids[spelling].append(token)
        self._longest = max(map(len, self._ids), default=0)
        word_starts = [token for token, symbol in enumerate(tokens.symbols) if symbol == WORD_START]
        self._silent = np.array([BLANK, *word_starts])

    def can_spell(self, text: str) -> bool:
        reached = {0}
        for start, end, _ in self._arcs(text):
            if start in reached:
                reached.add(end)
        return len(text) in reached

    def best_path(self, log_probs: np.ndarray, text: str, previous: int = BLANK) -> np.ndarray | None:
        """A token for each frame, or None if there are too few. `previous` is the token of the frame before these.

        A word boundary writes nothing, so it is taken wherever it is likelier than the blank.
        """
        silent = log_probs[:, self._silent]
        scores = np.fmax(log_probs, _FLOOR).astype(np.float64, order="C")
        scores[:, BLANK] = np.fmax(silent.max(1), _BLANK_FLOOR)
        if previous != BLANK:
            scores[0, previous] = -np.inf  # it would merge with that one

        # A state is a token with the characters that it spells. Blanks spell none.
        blanks = [(place, place, BLANK) for place in range(len(text) + 1)]
        states = np.array(sorted([*blanks, *self._arcs(text)], key=lambda state: state[1]), np.int64)
        starts, ends, tokens = states.T.copy()
        first_ending_at = np.searchsorted(ends, np.arange(len(text) + 2))
        path = np.empty(len(scores), np.int64)
        if not _viterbi(scores, starts, tokens, first_ending_at, path):
            return None
        return np.where(path == BLANK, self._silent[silent.argmax(1)], path)

    def _arcs(self, text: str) -> list[tuple[int, int, int]]:
        """The start, the end and the id of each token that spells a part of the text, by start."""
        return [
            (start, end, token)
            for start in range(len(text))
            for end in range(start + 1, min(start + self._longest, len(text)) + 1)
            for token in self._ids.get(text[start:end], ())
        ]


@numba.njit(cache=True, nogil=True)
def _viterbi(
    scores: np.ndarray, starts: np.ndarray, tokens: np.ndarray, first_ending_at: np.ndarray, path: np.ndarray
) -> bool:
    """Fill in `path`, if there is one. State 0 is the blank before the text."""
    sources = np.zeros((len(scores), len(tokens)), np.int32)
    before, after = np.zeros(len(tokens)), np.zeros(len(tokens))
    for state in range(1, len(tokens)):
        before[state] = -np.inf
    for t in range(len(scores)):
        for state in range(len(tokens)):
            best = state
            for source in range(first_ending_at[starts[state]], first_ending_at[starts[state] + 1]):
                if tokens[source] != tokens[state] and before[source] > before[best]:
                    best = source
            sources[t, state] = best
            after[state] = before[best] + scores[t, tokens[state]]
        before, after = after, before

    last = first_ending_at[-2]
    for state in range(last, len(tokens)):
        if before[state] > before[last]:
            last = state
    is_reached = before[last] > -np.inf
    for t in range(len(scores) - 1, -1, -1):
        path[t] = tokens[last]
        last = sources[t, last]
    return is_reached
