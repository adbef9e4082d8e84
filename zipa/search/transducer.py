"""Modified beam search for a batch: at most one token a frame (Kang et al., arXiv 2211.00484).

With a width of 1 it is greedy search. The loop never waits for the device.
"""

from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from zipa.ipa.tokens import BLANK
from zipa.models.transducer import NOTHING
from zipa.search.hypothesis import NO_HYPOTHESIS, Hypothesis
from zipa.search.inventory import BARRED, Automaton

_HASH_FACTOR = 6364136223846793005
"""Token sequences are compared by a 64-bit hash, which takes constant time at any length."""


class Joining(Protocol):
    """What a search needs of a transducer."""

    context: int

    def predict(self, contexts: Tensor) -> Tensor: ...
    def join(self, from_encoder: Tensor, from_decoder: Tensor) -> Tensor: ...


def beam_search(
    head: Joining,
    frames: Tensor,
    lengths: Tensor,
    automaton: Automaton,
    width: int,
    nbest: int = 1,
    blank_penalty: float = 0.0,
) -> list[list[Hypothesis]]:
    """Each utterance's best hypotheses. `frames` (batch, time, joiner_dim) has been projected."""
    batch, time, _ = frames.shape
    device = frames.device
    moves, whole = (torch.from_numpy(table).to(device) for table in automaton)
    token_count = moves.shape[1]
    costs = torch.where(moves == BARRED, -torch.inf, 0.0)
    costs[:, BLANK] = -blank_penalty
    only_blank = F.pad(torch.zeros(1, device=device), (0, token_count - 1), value=-torch.inf)
    ended = (torch.arange(time, device=device)[:, None] >= lengths)[..., None, None]

    scores = F.pad(torch.zeros(batch, 1, device=device), (0, width - 1), value=-torch.inf)
    # A slot holds its state in the automaton, the hashes of its tokens with and without the last, and its context.
    memory = torch.tensor([0, 1, 0, *[NOTHING] * (head.context - 1), BLANK], device=device).expand(batch, width, -1)
    choices = torch.empty(time, batch, width, dtype=torch.long, device=device)

    for t in range(time):
        state, context = memory[..., 0], memory[..., 3:]
        log_probs = head.join(frames[:, t, None], head.predict(context)).float().log_softmax(-1)
        candidates = (scores[..., None] + torch.where(ended[t], only_blank, log_probs + costs[state])).flatten(1)
        if width > 1:
            candidates = _merge_twins(candidates, scores, memory)
        scores, chosen = candidates.topk(width)
        if len(whole) > 1:
            scores, chosen = _keep_a_whole_one(candidates, chosen, whole[moves[state]].flatten(1))
        choices[t] = chosen

        token = chosen[..., None] % token_count
        memory = memory.gather(1, (chosen[..., None] // token_count).expand_as(memory))
        state, identity = memory[..., :1], memory[..., 1:2]
        extended = [moves[state, token].clamp(min=0), identity * _HASH_FACTOR + token, identity, memory[..., 4:], token]
        memory = torch.where(token == BLANK, memory, torch.cat(extended, dim=-1))

    scores, slots = scores.masked_fill(~whole[memory[..., 0]], -torch.inf).topk(min(nbest, width))
    paths = _trace_back(token_count, choices.cpu().numpy(), slots.cpu().numpy())
    return [
        [_hypothesis(head, own, path, score) for path, score in zip(beam, totals, strict=True) if score > -np.inf]
        for own, beam, totals in zip(frames, paths, scores.tolist(), strict=True)
    ]


def _merge_twins(candidates: Tensor, scores: Tensor, memory: Tensor) -> Tensor:
    """A slot plus a blank can equal another slot plus a token. The better of the two takes the sum of both."""
    width = scores.shape[1]
    token_count = candidates.shape[1] // width
    alive = scores > -torch.inf
    is_parent = (memory[:, :, None, 2] == memory[:, None, :, 1]) & alive[:, :, None] & alive[:, None, :]
    has_parent, parent = is_parent.max(2)
    nowhere = candidates.shape[1]
    by_blank = torch.where(has_parent, token_count * torch.arange(width, device=scores.device) + BLANK, nowhere)
    by_token = torch.where(has_parent, token_count * parent + memory[..., -1], nowhere)
    candidates = F.pad(candidates, (0, 1), value=-torch.inf)
    first, second = candidates.gather(1, by_blank), candidates.gather(1, by_token)
    candidates.scatter_(1, torch.where(first >= second, by_token, by_blank), -torch.inf)
    candidates.scatter_(1, torch.where(first >= second, by_blank, by_token), torch.logaddexp(first, second))
    return candidates[:, :-1]


def _keep_a_whole_one(candidates: Tensor, chosen: Tensor, is_whole: Tensor) -> tuple[Tensor, Tensor]:
    """The best candidate that ends on a whole phone always gets a slot, so that there is one to return."""
    best = candidates.masked_fill(~is_whole, -torch.inf).argmax(1)
    chosen[:, -1] = torch.where((chosen == best[:, None]).any(1), chosen[:, -1], best)
    return candidates.gather(1, chosen), chosen


def _trace_back(token_count: int, choices: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """(utterance, rank, time): the token at each frame."""
    utterances, paths = np.arange(len(slots))[:, None], np.empty((*slots.shape, len(choices)), np.int64)
    for t in reversed(range(len(choices))):
        slots, paths[..., t] = np.divmod(choices[t, utterances, slots], token_count)
    return paths


def _hypothesis(head: Joining, frames: Tensor, path: np.ndarray, score: float) -> Hypothesis:
    at = np.flatnonzero(path != BLANK)
    if not len(at):
        return NO_HYPOTHESIS._replace(score=score)
    history = torch.tensor([*[NOTHING] * (head.context - 1), BLANK, *path[at[:-1]]], device=frames.device)
    logits = head.join(frames[at], head.predict(history.unfold(0, head.context, 1)))
    return Hypothesis.of(path[at], at, at, logits.float().log_softmax(-1).cpu().numpy(), score)
