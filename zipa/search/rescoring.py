"""Joint decoding: CTC's beam proposes, and the attention decoder has its say."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from zipa.models.decoder import Decoder
from zipa.search.hypothesis import Hypothesis

_AT_ONCE = 16


def rescore(decoder: Decoder, frames: Tensor, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Rank one utterance's hypotheses by a mix of their scores and the decoder's. `frames` is (time, width)."""
    weight = decoder.share
    losses: list[float] = []
    for start in range(0, len(hypotheses), _AT_ONCE):
        labels = [torch.from_numpy(hypothesis.token_ids) for hypothesis in hypotheses[start : start + _AT_ONCE]]
        sizes = torch.tensor([[len(frames), len(label)] for label in labels], device=frames.device)
        padded = pad_sequence(labels, batch_first=True).to(frames.device)
        losses += decoder(frames.expand(len(labels), -1, -1), sizes[:, 0], padded, sizes[:, 1]).tolist()
    mixed = [
        h._replace(score=(1 - weight) * h.score - weight * loss) for h, loss in zip(hypotheses, losses, strict=True)
    ]
    return sorted(mixed, key=lambda hypothesis: -hypothesis.score)
