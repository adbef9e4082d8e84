"""Audio and video files whose timestamps the test chooses."""

from fractions import Fraction

import av
import numpy as np

_PICTURES_PER_SECOND = 25


def mux(path, codec, parts, rate=48_000, video=None, video_start=0, layout="mono", jitter=0.0):
    """Each of `parts` is (timestamp, samples). With a `video` codec, a picture runs until after the last."""
    with av.open(path, "w") as file:
        picture = video and file.add_stream(video, _PICTURES_PER_SECOND, width=32, height=32)
        sound = file.add_stream(codec, rate, {"strict": "experimental"}, layout=layout, bit_rate=2 * rate)
        sound.codec_context.open()
        packets = list(_sound(sound, parts, rate))
        random = np.random.default_rng(0)
        for packet in packets[1:] if jitter else ():
            packet.pts = packet.dts = packet.pts + round(random.uniform(-jitter, jitter) / packet.time_base)
        if picture:
            end = parts[-1][0] + len(parts[-1][1]) / rate + 1
            packets += _blank(picture, video_start, end)
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def _sound(stream, parts, rate):
    size = stream.codec_context.frame_size or 1024
    for start, samples in parts:
        padded = np.pad(samples, (0, -len(samples) % size)).astype(np.float32)
        for at in range(0, len(padded), size):
            frame = av.AudioFrame.from_ndarray(padded[None, at : at + size], "fltp", "mono")
            frame.rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(start * rate) + at
            yield from stream.encode(frame)
    yield from stream.encode()


def _blank(stream, start, end):
    for number in range(round(start * _PICTURES_PER_SECOND), round(end * _PICTURES_PER_SECOND)):
        frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
        frame.pts = number
        yield from stream.encode(frame)
    yield from stream.encode()
