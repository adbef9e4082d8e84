"""The searches alone, beside sherpa-onnx's on one core, at ZIPA's sizes: 127 tokens, a joiner of 512, and 50 Hz.

Both run the same ONNX decoder and joiner on the same frames, which a stand-in encoder looks up in a table. sherpa-onnx
cannot search without running its encoder, so the time that it takes when told to search one frame is subtracted.
It has no CTC prefix beam search.

zipa caches the decoder's outputs, so it is timed twice: with an empty cache, and with every context in it.
"""

import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import onnx
import sherpa_onnx
import torch
from timing import Work, race, show
from torch import Tensor, nn

from zipa.audio import SAMPLE_RATE
from zipa.backends.onnx import OnnxTransducerHead
from zipa.ipa.tokens import BLANK, zipa_tokens
from zipa.models.transducer import Transducer, TransducerConfig
from zipa.onnx_runtime import Session
from zipa.search.options import DecodeOptions
from zipa.search.searcher import Searcher

TOKENS = zipa_tokens()
FRAME_RATE, TOKEN_RATE = 50, 12
TABLE_FRAMES = 30_000
FIRST_PHONE = 4
WORK = {
    "one 2 s clip": [2.0],
    "64 clips": np.random.default_rng(0).gamma(3, 2.5, 64).clip(1, 20).round(1).tolist(),
    "one 30 s chunk": [30.0],
    "5 minutes in 10 chunks": [30.0] * 10,
}
PEER_METHODS = {"greedy": "greedy_search", "beam": "modified_beam_search"}


def speech_like(head: Transducer) -> Tensor:
    """Encoder frames for which `head` is mostly sure of a blank or a token, and now and then torn between two."""
    with_zipf = 1 / torch.arange(5.0, 5 + len(TOKENS) - FIRST_PHONE)
    first, second = FIRST_PHONE + with_zipf.multinomial(2 * TABLE_FRAMES, replacement=True).view(2, -1)
    first[torch.rand(TABLE_FRAMES) > TOKEN_RATE / FRAME_RATE] = BLANK
    second[(first != BLANK) & (torch.rand(TABLE_FRAMES) < 0.3)] = BLANK
    doubt = torch.rand(TABLE_FRAMES, 1) ** 2
    return 12 * (head.output.weight[first] + doubt * head.output.weight[second])


class Function(nn.Module):
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__()
        self.forward = function


def export(path: Path, function: Callable[..., object], inputs: dict[str, Tensor], outputs: list[str]) -> None:
    axes = {name: {0: "N", 1: "T"} if name == "x" else {0: "N"} for name in inputs}
    with warnings.catch_warnings(action="ignore"):
        names: dict[str, Any] = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": axes}
        torch.onnx.export(Function(function), tuple(inputs.values()), str(path), dynamo=False, **names)
    graph = onnx.load(path)
    onnx.helper.set_model_props(graph, {"context_size": "2", "vocab_size": str(len(TOKENS))})
    onnx.save(graph, path)


def write_model(folder: Path) -> np.ndarray:
    """Returns a table of CTC log probabilities that are as sure as the transducer's."""
    torch.manual_seed(0)
    head = Transducer(TransducerConfig(), 512, len(TOKENS)).eval().requires_grad_(False)
    head.output.weight.normal_(0, 0.055)
    table = speech_like(head)

    def encode(most_frames: int, x: Tensor, x_lens: Tensor) -> tuple[Tensor, Tensor]:
        rows = 1500 * torch.arange(x.shape[0])[:, None] + torch.arange(x.shape[1] // 2)
        return table[rows % TABLE_FRAMES], (x_lens // 2).clamp(max=most_frames)

    features = {"x": torch.zeros(2, 10, 80), "x_lens": torch.tensor([10, 8])}
    for name, most_frames in (("encoder", TABLE_FRAMES), ("one-frame", 1)):
        export(folder / f"{name}.onnx", partial(encode, most_frames), features, ["out", "out_lens"])
    export(folder / "decoder.onnx", head.predict, {"y": torch.ones(3, 2, dtype=torch.long)}, ["decoder_out"])
    export(folder / "joiner.onnx", head.join, {"encoder_out": table[:3], "decoder_out": table[3:6]}, ["logit"])
    TOKENS.save(folder / "tokens.txt")
    return head.join(table, torch.zeros(1)).log_softmax(1).numpy()


def encoded(folder: Path, durations: list[float]) -> list[np.ndarray]:
    lengths = np.array([round(2 * FRAME_RATE * seconds) for seconds in durations])
    features = np.zeros((len(lengths), lengths.max(), 80), np.float32)
    frames, counts = Session(folder / "encoder.onnx")(features, lengths)
    return [own[:count].copy() for own, count in zip(frames, counts, strict=True)]


def with_features(peer: Any, durations: list[float]) -> list[Any]:
    streams = [peer.create_stream() for _ in durations]
    for stream, seconds in zip(streams, durations, strict=True):
        stream.accept_waveform(SAMPLE_RATE, np.zeros(round(seconds * SAMPLE_RATE), np.float32))
    return streams


def compare_transducers(folder: Path, method: str, rounds: int) -> None:
    new_searcher = partial(
        Searcher,
        TOKENS,
        DecodeOptions(method),
        "transducer",
        OnnxTransducerHead(folder / "decoder.onnx", folder / "joiner.onnx"),
    )
    searcher = new_searcher()

    def search_afresh(chunks: list[np.ndarray]) -> None:
        new_searcher().search(chunks)

    files = [str(folder / name) for name in ("decoder.onnx", "joiner.onnx", "tokens.txt")]
    peer, idle_peer = (
        sherpa_onnx.OfflineRecognizer.from_transducer(
            str(folder / encoder), *files, num_threads=1, decoding_method=PEER_METHODS[method]
        )
        for encoder in ("encoder.onnx", "one-frame.onnx")
    )
    for title, durations in WORK.items():
        chunks, streams = encoded(folder, durations), with_features(peer, durations)
        work: dict[str, Work] = {
            "zipa, empty cache": partial(search_afresh, chunks),
            "zipa, full cache": partial(searcher.search, chunks),
            "no search": partial(idle_peer.decode_streams, streams),
            "sherpa-onnx": partial(peer.decode_streams, streams),
        }
        times = race(work, rounds * (10 if len(chunks) == 1 else 1))
        times["sherpa-onnx"] -= times.pop("no search")
        rates = {name: sum(durations) / seconds for name, seconds in times.items()}
        show(f"transducer {method}, {title}", "s of audio/s", rates)

        ours = [[TOKENS.symbols[token] for token in found[0].token_ids] for found in searcher.search(chunks)]
        same = sum(own == stream.result.tokens for own, stream in zip(ours, streams, strict=True))
        print(f"  {sum(map(len, ours)) / sum(durations):.1f} tokens a second; {same} of {len(ours)} have equal tokens")


def time_ctc(log_probs: np.ndarray, rounds: int) -> None:
    options = {"greedy": DecodeOptions(), **{f"beam of {n}": DecodeOptions("beam", n) for n in (4, 16)}}
    for title, durations in WORK.items():
        chunks = np.split(log_probs, np.cumsum([round(FRAME_RATE * seconds) for seconds in durations]))[:-1]
        work = {name: partial(Searcher(TOKENS, own, "ctc").search, chunks) for name, own in options.items()}
        rates = {name: sum(durations) / seconds for name, seconds in race(work, rounds).items()}
        show(f"CTC, {title}", "s of audio/s", rates)


@click.command()
@click.option("--rounds", default=5)
def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        ctc_table = write_model(Path(scratch))
        for method in PEER_METHODS:
            compare_transducers(Path(scratch), method, rounds)
    time_ctc(ctc_table, rounds)


if __name__ == "__main__":
    main()
