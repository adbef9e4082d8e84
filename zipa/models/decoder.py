"""An attention decoder, for joint training with CTC (Watanabe et al. 2017)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.ipa.tokens import BLANK
from zipa.models.encoder import valid_frames
from zipa.settings import Count, Settings, Share


class DecoderConfig(Settings, frozen=True):
    layers: Count = 4
    dim: Count = 512
    heads: Count = 8
    dropout: Share = 0.1
    weight: Share = 0.5
    """Its share of a hypothesis's score when decoding. CTC has the rest."""

    def __post_init__(self) -> None:
        if self.dim % (2 * self.heads):
            raise ValueError("dim must be a multiple of twice the heads")


class Decoder(nn.Module):
    """The blank, which no label holds, both opens and closes a sequence."""

    def __init__(self, config: DecoderConfig, encoder_dim: int, token_count: int) -> None:
        super().__init__()
        dim, self.share = config.dim, config.weight
        self.embedding = nn.Embedding.from_pretrained(torch.empty(token_count, dim).uniform_(-1, 1), False)
        self.from_encoder = nn.Linear(encoder_dim, dim)
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(dim, config.heads, 4 * dim, config.dropout, batch_first=True, norm_first=True)
            for _ in range(config.layers)
        )
        self.norm, self.output = nn.LayerNorm(dim), nn.Linear(dim, token_count)

    def forward(
        self, frames: Tensor, lengths: Tensor, labels: Tensor, label_lengths: Tensor, smoothing: float = 0.0
    ) -> Tensor:
        """Each label's cross entropy, with its end. `labels` is padded with blanks."""
        x, memory = _placed(self.embedding(F.pad(labels, (1, 0), value=BLANK))), _placed(self.from_encoder(frames))
        later = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool, device=x.device).triu(1)
        padding = ~valid_frames(lengths, frames.shape[1])
        for layer in self.layers:
            x = layer(x, memory, later, memory_key_padding_mask=padding, tgt_is_causal=True)
        logits, targets = self.output(self.norm(x)).float().mT, F.pad(labels, (0, 1), value=BLANK)
        losses = F.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)
        return (losses * valid_frames(label_lengths + 1, x.shape[1])).sum(1)


def _placed(x: Tensor) -> Tensor:
    """Add sinusoids of position. Our encoders know only relative positions, so their frames need them too."""
    rates = 1e-4 ** torch.linspace(0, 1, x.shape[-1] // 2, device=x.device)
    angles = torch.arange(x.shape[1], device=x.device)[:, None] * rates
    return x + torch.cat([angles.sin(), angles.cos()], dim=-1)
