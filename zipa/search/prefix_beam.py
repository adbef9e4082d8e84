"""CTC prefix beam search (Hannun et al., arXiv 1408.2873), compiled.

Each slot of the beam holds a prefix, which is a node of a tree, and two scores: for its alignments that end in a
blank, and for those that end in its last token. Each score remembers its largest contributor, which gives times.
"""

import numba
import numpy as np

from zipa.ipa.tokens import BLANK
from zipa.search.inventory import BARRED

_ON_BLANK, _ON_TOKEN = 0, 1
_NONE = -1


@numba.njit(cache=True, nogil=True)
def best_paths(
    scores: np.ndarray, moves: np.ndarray, whole: np.ndarray, width: int, nbest: int
) -> tuple[np.ndarray, np.ndarray]:
    """An alignment (a token for each frame) of each of the best prefixes, and those prefixes' scores."""
    frames, token_count = scores.shape
    # The tree of prefixes: each node's parent, last token and state in the automaton.
    parents, lasts, states = [_NONE], [BLANK], [0]
    children = {_NONE: _NONE}
    beam = [(0, 0.0, -np.inf)]
    # By frame, slot and ending: the token written, and where it came from, as 2 × slot + ending.
    written = np.zeros((frames, width, 2), np.int32)
    came_from = np.zeros((frames, width, 2), np.int32)

    for t in range(frames):
        slot_of = {entry[0]: slot for slot, entry in enumerate(beam)}
        # A candidate is (node, token added to it, score on blank, its source, score on token, its source).
        candidates = []
        for slot, (node, on_blank, on_token) in enumerate(beam):
            stay, source = on_token + scores[t, lasts[node]], 2 * slot + _ON_TOKEN
            if parents[node] in slot_of:  # the parent's extension is this same prefix
                parent = slot_of[parents[node]]
                arrive, ending = _before(beam[parent], lasts[parents[node]] == lasts[node])
                arrive += scores[t, lasts[node]]
                source = 2 * parent + ending if arrive > stay else source
                stay = np.logaddexp(stay, arrive)
            either, ending = _before((node, on_blank, on_token), False)
            candidates.append((node, _NONE, either + scores[t, BLANK], 2 * slot + ending, stay, source))

        totals = [np.logaddexp(candidate[2], candidate[4]) for candidate in candidates]
        to_beat = min(totals) if len(beam) == width else -np.inf
        for slot, entry in enumerate(beam):
            node = entry[0]
            after_any, after_blank = _before(entry, False), _before(entry, True)
            for token in range(1, token_count):
                score, ending = after_blank if token == lasts[node] else after_any
                score += scores[t, token]
                if score > to_beat and moves[states[node], token] != BARRED:
                    edge = node * token_count + token
                    if not (edge in children and children[edge] in slot_of):
                        candidates.append((node, token, -np.inf, 0, score, 2 * slot + ending))
                        totals.append(score)

        order = np.argsort(-np.array(totals), kind="mergesort")
        # The best prefix that ends on a whole phone always stays, so that there is one to return.
        for rank, i in enumerate(order):
            node, token = candidates[i][:2]
            if whole[states[node] if token == _NONE else moves[states[node], token]]:
                order[min(rank, width - 1)] = i
                break

        beam.clear()
        for slot, i in enumerate(order[:width]):
            node, token, on_blank, blank_source, on_token, token_source = candidates[i]
            if token != _NONE:
                edge = node * token_count + token
                if edge not in children:
                    children[edge] = len(parents)
                    parents.append(node)
                    lasts.append(token)
                    states.append(moves[states[node], token])
                node = children[edge]
            beam.append((node, on_blank, on_token))
            written[t, slot, _ON_TOKEN] = lasts[node]
            came_from[t, slot, _ON_BLANK], came_from[t, slot, _ON_TOKEN] = blank_source, token_source

    finished = [slot for slot, entry in enumerate(beam) if whole[states[entry[0]]]][:nbest]
    paths, best = np.zeros((len(finished), frames), np.int64), np.zeros(len(finished))
    for i, slot in enumerate(finished):
        best[i], ending = _before(beam[slot], False)
        for t in range(frames - 1, -1, -1):
            paths[i, t] = written[t, slot, ending]
            slot, ending = divmod(came_from[t, slot, ending], 2)
    return paths, best


@numba.njit(cache=True, inline="always")
def _before(entry: tuple[int, float, float], repeats: bool) -> tuple[float, int]:
    """The score from which a prefix goes on, and its larger ending. A repeated token needs a blank before it."""
    _, on_blank, on_token = entry
    if repeats:
        return on_blank, _ON_BLANK
    return np.logaddexp(on_blank, on_token), _ON_TOKEN if on_token > on_blank else _ON_BLANK
