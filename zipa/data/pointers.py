"""Audio that stays where it was found: in a file, or inside a zip or tar archive."""

import io
import os
import shlex
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np
import soundfile

from zipa.audio.read import mixed_waveform, read_audio
from zipa.data.digests import flac_test, stretch_digest
from zipa.data.spans import Span
from zipa.errors import AudioError
from zipa.escaping import as_utf8
from zipa.files import checksum, stored_path

_ZIP_HEADER = struct.Struct("<8xH16xHH")
"""A member's method of compression, and the lengths of the two fields between this header and its data."""
_READ_AT_ONCE_BYTES = 1 << 22
_SLACK_SECONDS = 0.5
"""Audio may differ this much from the length that its manifest states, as in Lhotse."""


class Pointer(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    path: str
    """As UTF-8; see `stored_path`."""
    offset: int = 0
    size: int = 0
    """Of an archive's member, in bytes. 0 means the whole file."""
    zip_member: str = ""
    """If there is one, `offset` is that of its header."""
    digest: str = ""
    """Of the content that is expected there. The pointers of 0.2.0 have none."""
    relative: str = ""
    """A place to look first. In a manifest it is relative to that manifest's folder."""
    checksum: str = ""
    modified: int = 0
    """For a whole file, whose digest could miss a small edit: if its time has changed, its checksum must not have."""

    @contextmanager
    def opened(self, in_memory: bool = True) -> Iterator[BinaryIO]:
        """The encoded audio. Raises `AudioError` if it is gone, or if other audio has taken its place."""
        failures = []
        for path in dict.fromkeys(filter(None, (self.relative, self.path))):
            try:
                file = io.FileIO(stored_path(path))
            except OSError as error:
                failures.append(f"cannot read {path}: {error.strerror}")
                continue
            with file:
                if (audio := self._expected_in(file, path, in_memory)) is not None:
                    yield audio
                    return
            failures.append(f"{self._described(path)} is damaged, or is no longer the audio that was labelled")
        raise AudioError(failures[-1])

    def found_digest(self) -> str:
        with self.opened(in_memory=False) as audio:
            return self.digest or stretch_digest(audio, 0, audio.seek(0, io.SEEK_END))

    def settled(self) -> "Pointer":
        """With only the path at which its file is now."""
        if not self.relative:
            return self
        is_near = self.relative == self.path or stored_path(self.relative).exists()
        return msgspec.structs.replace(self, path=self.relative if is_near else self.path, relative="")

    def lhotse_source(self) -> tuple[str, str]:
        """The type and the source under which Lhotse finds the same audio."""
        if self.zip_member:
            return "command", f"unzip -p {_quoted(self.path)} {shlex.quote(_as_unzip_pattern(self.zip_member))}"
        if self.size:
            path = _quoted(self.path)
            command = f"tail -c +{self.offset + 1} {path} | head -c {self.size}"
            test = flac_test(self.digest, self.offset, path)  # so that Lhotse fails, too, on other audio
            return "command", f"{test} && {command}" if test else command
        return "file", self.path

    def __str__(self) -> str:
        return self._described(self.path)

    def _described(self, path: str) -> str:
        return f"{path} at byte {self.offset}" if self.size else path

    def _expected_in(self, file: BinaryIO, path: str, in_memory: bool) -> BinaryIO | None:
        try:
            audio = self._member_of(file, in_memory) if self.size else file
            if self.digest and self.digest != stretch_digest(audio, 0, audio.seek(0, io.SEEK_END)):
                return None
            modified = os.fstat(file.fileno()).st_mtime_ns if self.checksum else self.modified
            if modified != self.modified and _checksum(stored_path(path), modified) != self.checksum:
                return None
        except (OSError, zlib.error, struct.error):
            return None
        audio.seek(0)
        return audio

    def _member_of(self, file: BinaryIO, in_memory: bool) -> BinaryIO:
        file.seek(self.offset)
        if self.zip_member:
            method, *fields = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))
            file.seek(sum(fields), io.SEEK_CUR)
            if method:
                return io.BytesIO(zlib.decompress(file.read(self.size), -zlib.MAX_WBITS))
        if in_memory and self.size <= _READ_AT_ONCE_BYTES:
            return io.BytesIO(file.read(self.size))
        return io.BufferedReader(_Window(file, file.tell(), self.size), 512)


class Layout(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a Lhotse manifest says of the recording behind a pointer."""

    recording_id: str
    rate: int
    frames: int
    channels: tuple[int, ...] = (0,)

    @property
    def seconds(self) -> float:
        return self.frames / self.rate


class Excerpt(msgspec.Struct, frozen=True, array_like=True, tag=True, gc=False):
    """A cut's share of the audio behind a pointer."""

    pointer: Pointer
    layout: Layout
    start: float
    seconds: float
    channels: tuple[int, ...] = ()
    """Those to average, if not all."""
    fault: str = ""
    """Why it cannot be read, if that is known already."""

    @property
    def is_whole(self) -> bool:
        return not self.start and abs(self.seconds - self.layout.seconds) < 1e-3

    def load(self) -> np.ndarray:
        if self.fault:
            raise AudioError(self.fault)
        with self.pointer.opened() as audio:
            # 0.2.0 pointed at any format, called it 16 kHz mono, and took no notice of a late start or of gaps.
            if not self.pointer.digest:
                source = audio.read() if self.pointer.size else stored_path(self.pointer.path)
                return read_audio(source, (self.start, self.start + self.seconds), use_timestamps=False)
            try:
                samples, rate = self._decode(audio)
            except (soundfile.SoundFileError, OSError, ValueError, IndexError) as error:
                raise AudioError(f"cannot decode {self.pointer}: {getattr(error, 'error_string', error)}") from None
        if abs(len(samples) / rate - self.seconds) > _SLACK_SECONDS:
            raise AudioError(f"{self.pointer} has {len(samples) / rate:.2f} s for a cut of {self.seconds:.2f} s")
        return mixed_waveform(samples.T, rate, self.pointer)

    def verify(self) -> str:
        """The digest of the audio, which is not decoded. Raises `AudioError` as `load` would for other audio."""
        if self.fault:
            raise AudioError(self.fault)
        return self.pointer.found_digest()

    def spans(self, read_files: bool) -> list[Span]:
        names = [self.pointer.digest or str(self.pointer)]
        if read_files and not self.pointer.digest:
            try:
                names.append(self.pointer.found_digest())
            except AudioError:
                return []
        channel = self.channels[0] if len(self.channels) == 1 else None
        return [Span(name, self.start, self.start + self.seconds, channel) for name in names]

    def _decode(self, audio: BinaryIO) -> tuple[np.ndarray, int]:
        """(sample, channel), and the rate."""
        with soundfile.SoundFile(audio) as file:
            if self.start:
                file.seek(round(self.start * file.samplerate))
            frames = -1 if self.is_whole else round(self.seconds * file.samplerate)
            samples = file.read(frames, "float32", always_2d=True)
        if self.channels and samples.shape[1] > 1:
            samples = samples[:, [self.layout.channels.index(channel) for channel in self.channels]]
        return samples, file.samplerate


def point_at(pointer: Pointer, name: str) -> Excerpt | None:
    """All of some audio, with its digest and its true layout. None for a format or a path that Lhotse cannot read."""
    if as_utf8(pointer.path) != pointer.path:
        return None
    with pointer.opened() as audio:
        try:
            header = soundfile.info(audio)
        except soundfile.SoundFileError:
            return None
        pointer = msgspec.structs.replace(pointer, digest=stretch_digest(audio, 0, audio.seek(0, io.SEEK_END)))
    if not pointer.size:
        modified = Path(pointer.path).stat().st_mtime_ns
        pointer = msgspec.structs.replace(pointer, checksum=_checksum(Path(pointer.path), modified), modified=modified)
    layout = Layout(name, header.samplerate, header.frames, tuple(range(header.channels)))
    return Excerpt(pointer, layout, 0.0, layout.seconds)


class _Window(io.RawIOBase):
    """A stretch of a file, as a file."""

    def __init__(self, file: BinaryIO, offset: int, size: int) -> None:
        self._file, self._offset, self._size = file, offset, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        self._position = position + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._file.seek(self._offset + self._position)
        data = self._file.read(max(min(len(buffer), self._size - self._position), 0))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


@lru_cache(maxsize=1 << 16)
def _checksum(path: Path, _modified: int) -> str:
    return checksum(path)


_quoted = lru_cache(maxsize=16)(shlex.quote)


def _as_unzip_pattern(member: str) -> str:
    """unzip takes a member's name for a pattern, or for an option if it begins with a hyphen."""
    return "".join(f"\\{character}" if character in "\\[*?-" else character for character in member)
