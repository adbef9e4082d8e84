"""Forced alignment: the best CTC path that writes a given sequence of tokens.

Each token has three states: the blank before it, a gap, and the token itself. A gap costs something to open and then
passes over speech that the label lacks, which would otherwise pull the tokens around it out of place.

The scores of a band of states are stored every few hundred frames. The way back is then found one stretch at a time,
by sweeping again the few states that could have led to the one where the stretch ends. So time and memory grow only
in step with the recording.
"""

import numba
import numpy as np

from zipa.ipa.tokens import BLANK

ANY = -1
"""Stands in a label for a sound that the model has no token for."""
_BAND, _STRETCH = 3 << 13, 512
_MOST_COST, _MOST_GAP_COST, _GAP_OPENING = 12.0, 3.0, 24.0
_NEVER = np.float32(1e30)


def forced_path(log_probs: np.ndarray, label: np.ndarray) -> np.ndarray | None:
    """For each frame, its place in `label`, or -1 for none. None if no path reaches the label's end."""
    columns = np.full(3 * len(label) + 2, BLANK, np.uint32)
    columns[1::3], columns[2::3] = log_probs.shape[1], np.where(label == ANY, log_probs.shape[1] + 1, label)
    # The cost of entering each state from one, two and three states back.
    moves = np.full((3, len(columns)), _NEVER)
    moves[0], moves[0, 1::3], moves[1, 2::3] = 0, _GAP_OPENING, 0
    moves[2, 5::3] = np.where(label[1:] == label[:-1], _NEVER, 0)

    low, scores = 0, np.full(min(_BAND, len(columns)), _NEVER)
    scores[0] = 0
    stored = []
    for start in range(0, len(log_probs), _STRETCH):
        shift = int(np.clip(low + scores.argmin() - len(scores) // 2, low, len(columns) - len(scores))) - low
        low, scores = low + shift, np.append(scores[shift:] - scores.min(), np.full(shift, _NEVER))
        stored.append((start, low, scores))
        costs, band = _costs(log_probs[start : start + _STRETCH]), slice(low, low + len(scores))
        scores = _sweep(scores, costs, columns[band], moves[:, band].copy(), 2)[len(costs) % 2, 3:]
    if low + len(scores) < len(columns) or scores[-3:].min() >= _NEVER / 2:
        return None

    states, state = np.empty(len(log_probs), np.int64), len(columns) - 3 + int(scores[-3:].argmin())
    for start, low, scores in reversed(stored):
        costs, first = _costs(log_probs[start : start + _STRETCH]), max(low, state - 3 * _STRETCH)
        band, own = slice(first, state + 1), states[start : start + len(costs)]
        table = _sweep(scores[first - low : state + 1 - low], costs, columns[band], moves[:, band].copy(), len(own) + 1)
        state = first + _trace_back(table, moves[:, band].copy(), own)
        own += first
    return np.where(states % 3 == 2, states // 3, -1)


def _costs(log_probs: np.ndarray) -> np.ndarray:
    """How much less likely than its frame's best each token is, with further columns for a gap and for `ANY`."""
    costs = np.minimum(log_probs.max(1, keepdims=True) - log_probs, _MOST_COST)
    return np.column_stack([costs, np.minimum(costs[:, BLANK], _MOST_GAP_COST), costs[:, BLANK + 1 :].min(1) + 1])


@numba.njit(cache=True, nogil=True, fastmath=True)
def _sweep(scores: np.ndarray, costs: np.ndarray, columns: np.ndarray, moves: np.ndarray, rows: int) -> np.ndarray:
    """Row t, modulo `rows`, has the scores after t frames, behind three states that cannot be reached."""
    table = np.full((rows, len(scores) + 3), _NEVER)
    table[0, 3:] = scores
    arriving, one, two, three = np.empty(len(scores), np.float32), moves[0], moves[1], moves[2]
    for t in range(len(costs)):
        before, after, cost = table[t % rows], table[(t + 1) % rows, 3:], costs[t]
        for s in range(len(scores)):
            arriving[s] = min(before[s + 3], before[s + 2] + one[s], before[s + 1] + two[s], before[s] + three[s])
        for s in range(len(scores)):
            after[s] = arriving[s] + cost[columns[s]]
    return table


@numba.njit(cache=True, nogil=True)
def _trace_back(table: np.ndarray, moves: np.ndarray, states: np.ndarray) -> int:
    """Fill in `states`, ending at the table's last, and return the state before the first."""
    s = moves.shape[1] - 1
    for t in range(len(states) - 1, -1, -1):
        states[t], best, came = s, table[t, s + 3], 0
        for back in range(1, 4):
            if table[t, s + 3 - back] + moves[back - 1, s] < best:
                best, came = table[t, s + 3 - back] + moves[back - 1, s], back
        s -= came
    return s
