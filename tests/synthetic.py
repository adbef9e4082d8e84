"""A language of pure tones, which a very small model learns in seconds."""

import numpy as np
import pytest
import torch

from zipa.data.manifests import Supervision
from zipa.data.shar import ShardWriter, shard_paths
from zipa.ipa.tokens import zipa_tokens
from zipa.models.model import ModelConfig, PhoneModel
from zipa.models.transducer import TransducerConfig
from zipa.models.zipformer.config import ZipformerConfig

PITCHES = {"a": 300, "i": 600, "u": 1000, "t": 1600, "tʰ": 2400, "k": 3400, "kʰ": 4800, "s": 6400}
PHONE_SECONDS = 0.12
_SHAPE = {
    "layers": (1, 1),
    "dims": (32, 48),
    "downsampling": (1, 2),
    "feedforward_dims": (48, 48),
    "unmasked_dims": (32, 32),
    "heads": (2, 2),
    "kernels": (7, 7),
    "query_dim": 8,
    "value_dim": 8,
}
MICRO = [
    *(f"model.encoder.{name}={list(size) if isinstance(size, tuple) else size}" for name, size in _SHAPE.items()),
    *["batch_seconds=6", "max_duration=6", "optimiser.warm_up=20", "validate_every=1000", "augment.speeds=[1]"],
]
"""Overrides that shrink a tiny preset."""
_SIZES = {"layers": 1, "dims": 32, "downsampling": 2, "feedforward_dims": 32, "unmasked_dims": 16, "heads": 2}
ONE_LAYER = [f"model.encoder.{name}=[{size}]" for name, size in (_SIZES | {"kernels": 7}).items()]
"""Each further width would take a minute or two to compile."""


def random_model(transducer=False, tokens=None, **changes):
    """All of the paper's parts, narrow, with weights large enough that every one of them matters."""
    torch.manual_seed(0)
    head = TransducerConfig(16, 16) if transducer else None
    model = PhoneModel(ModelConfig(ZipformerConfig(**_SHAPE | changes), True, head), tokens or zipa_tokens())
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return model.eval()


def random_phones(random, count):
    names = list(PITCHES)
    return [names[i] for i in np.cumsum(random.integers(1, len(names), count)) % len(names)]  # none twice in a row


def speak(phones, random=None, rate=16_000):
    random = random or np.random.default_rng(0)
    time = np.arange(round(PHONE_SECONDS * rate)) / rate
    pause = np.zeros(len(time))
    tones = [0.3 * np.hanning(len(time)) ** 0.3 * np.sin(2 * np.pi * PITCHES[phone] * time) for phone in phones]
    waveform = np.concatenate([pause, *tones, pause])
    return (waveform + random.normal(0, 0.003, len(waveform))).astype(np.float32)


def utterances(name, count, seed=0):
    """(id, waveform, supervision fields), in two languages."""
    random = np.random.default_rng([seed, *name.encode()])
    for number in range(count):
        phones = random_phones(random, random.integers(3, 10))
        yield (
            f"{name}-{number}",
            speak(phones, random),
            {
                "text": "".join(phones),
                "language": ("aaa", "bbb")[number % 2],
                "custom": {"orthographic": "".join(phones).replace("ʰ", "h")},
            },
        )


def write_split(folder, cuts, per_shard=50):
    folder.mkdir(parents=True)
    cuts = list(cuts)
    for number, start in enumerate(range(0, len(cuts), per_shard)):
        with ShardWriter(*shard_paths(folder, number)) as writer:
            for name, waveform, fields in cuts[start : start + per_shard]:
                writer.add(Supervision(name, **fields), waveform)
    return folder


def write_corpus(folder, **counts):
    for split, count in counts.items():
        write_split(folder / split, utterances(split, count))
    return folder


TINY_BRANCHFORMER = ["model.encoder.kind=e-branchformer"] + [
    f"model.encoder.{size}"
    for size in "layers=2 dim=32 heads=2 feedforward_dim=32 gated_dim=16 front_end_dim=8 position_kernel=8".split()
]


def tiny_wav2vec2(folder, kind="Wav2Vec2"):
    transformers = pytest.importorskip("transformers")
    name, _, stable = kind.partition("-")
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    norms = {"do_stable_layer_norm": bool(stable), "feat_extract_norm": "layer" if stable else "group"}
    config = getattr(transformers, f"{name}Config")(conv_dim=[8] * 7, initializer_range=0.2, **sizes, **norms)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return folder


def tiny_whisper(folder, mel_bins=80, **saving):
    transformers = pytest.importorskip("transformers")
    sizes = {"d_model": 96, "encoder_layers": 3, "encoder_attention_heads": 2, "encoder_ffn_dim": 96}
    decoder = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 8, "max_target_positions": 4}
    tokens = {"vocab_size": 4, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
    config = transformers.WhisperConfig(num_mel_bins=mel_bins, init_std=0.1, **sizes, **decoder, **tokens)
    transformers.WhisperForConditionalGeneration(config).save_pretrained(folder, **saving)
    return folder
