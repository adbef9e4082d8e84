"""Bringing one shard of the store up to date, with as little work as will do."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np
from msgspec.structs import replace

from zipa.data.cuts import Cut
from zipa.data.digests import waveform_digest
from zipa.data.lhotse_audio import LhotseAudio
from zipa.data.manifests import Supervision
from zipa.data.pointers import Excerpt, Pointer
from zipa.data.shar import ShardWriter, audio_members
from zipa.errors import UNREADABLE, AudioError, ZipaError
from zipa.files import checksum, fingerprint, remove, staged, stored_path
from zipa.inference.pipeline import Request
from zipa.inference.transcriber import Transcriber, search_each
from zipa.ipa.languages import language_code
from zipa.pseudo.clips import TO_BE_COPIED, Clip, PoolShard, Unreadable, to_be_copied
from zipa.pseudo.hypotheses import Hypothesis, Listing, StoredShard, Teacher, relative_to, with_path
from zipa.report import Report

_SAME_LENGTH_SECONDS = 0.02


def is_up_to_date(shard: PoolShard, stored: StoredShard, teachers: Sequence[Teacher]) -> bool:
    """If its files have only been touched or copied, the store takes note of their new state."""
    listing = stored.listing()
    if listing is None or not all(stored.hypotheses(teacher).keys() >= set(listing.heard) for teacher in teachers):
        return False
    if (listing.state, listing.copies_state) == (shard.state, _state_of_copies(stored)):
        return stored.is_there(teachers)
    if UNREADABLE in listing.report.dropped_items:  # it may have been mended
        return False
    if listing.copies_state != _state_of_copies(stored) and listing.copies_checksum != _checksum_of_copies(stored):
        return False
    try:
        for cut, found in zip(listing.cuts, stored.located(listing.cuts, shard.base), strict=True):
            cut.audio = _confirmed(cut.audio, found.audio)
    except AudioError:
        return False
    stored.write_listing(replace(listing, state=shard.state, copies_state=_state_of_copies(stored)))
    return stored.is_there(teachers)


def label_shard(
    shard: PoolShard, stored: StoredShard, teachers: Sequence[Teacher], load: Callable[[Teacher], Transcriber]
) -> None:
    """Read the shard's audio, and run the teachers on what they have not heard before."""
    by_teacher = [_Hypotheses(shard, stored, teacher) for teacher in teachers]

    def run_teachers(chosen: list[_Hypotheses]) -> Listing:
        listing = Listing([], [], Report())

        def new_clips() -> Iterator[Request[str]]:
            for name, clip in _listed(shard, stored, listing):
                lacking = [own for own in by_teacher if not own.has(name, clip)]
                if any(own in chosen for own in lacking):
                    yield Request(name, [clip.waveform])

        for name, results in _transcribe([load(own.teacher) for own in chosen], new_clips()):
            for own, hypothesis in zip(chosen, results, strict=True):
                own.by_digest.setdefault(name, hypothesis)
        return listing

    # A teacher that has heard the shard before is loaded only if some of the audio turns out to be new to it.
    listing = run_teachers([own for own in by_teacher if not (own.by_digest or own.inherited)])
    if behind := [own for own in by_teacher if not own.by_digest.keys() >= set(listing.heard)]:
        listing = run_teachers(behind)
    for own in by_teacher:
        stored.add(own.teacher, own.by_digest)
    listing.state = shard.state
    listing.copies_state, listing.copies_checksum = _state_of_copies(stored), _checksum_of_copies(stored)
    stored.write_listing(listing)


class _Hypotheses:
    """What one teacher has made of a shard."""

    def __init__(self, shard: PoolShard, stored: StoredShard, teacher: Teacher) -> None:
        self.teacher = teacher
        self.by_digest = stored.hypotheses(teacher)
        self.inherited: dict[str, tuple[Cut, Hypothesis]] = {}
        """By id, from the same shard as 0.2.0 stored it."""
        with suppress(ZipaError, OSError):
            old = StoredShard(stored.folder.with_name(shard.version_1_key()))
            cuts, (hypotheses,), _ = old.labelled([teacher])
            self.inherited = {cut.id: (cut, hypothesis) for cut, hypothesis in zip(cuts, hypotheses, strict=True)}

    def has(self, name: str, clip: Clip) -> bool:
        if name not in self.by_digest and clip.cut.id in self.inherited:
            cut, hypothesis = self.inherited[clip.cut.id]
            if abs(cut.seconds - clip.cut.seconds) < _SAME_LENGTH_SECONDS:
                self.by_digest[name] = hypothesis
        return name in self.by_digest


def _transcribe(
    transcribers: list[Transcriber], requests: Iterator[Request[str]]
) -> Iterator[tuple[str, list[Hypothesis]]]:
    if not transcribers:
        yield from ((request.key, []) for request in requests)
        return
    for name, searched in search_each(transcribers, requests):
        assert not isinstance(searched, AudioError)  # the clips have been read already
        hypotheses = []
        for transcriber, (best, *_) in zip(transcribers, searched.by_model, strict=True):
            confidences = np.rint(255 * transcriber.detokeniser.confidences(best)).astype(np.uint8)
            hypotheses.append(Hypothesis(transcriber.detokeniser.text(best), confidences.tobytes()))
        yield name, hypotheses


def _listed(shard: PoolShard, stored: StoredShard, listing: Listing) -> Iterator[tuple[str, Clip]]:
    """Each usable clip with the digest of its waveform. They are entered in `listing`, and copied if need be."""
    seen: set[tuple[str, str]] = set()
    copied: list[int] = []
    with ExitStack() as stack:
        writer = None
        for clip in shard.clips():
            if isinstance(clip, Unreadable):
                listing.report.drop(language_code(clip.language), clip.id, UNREADABLE, clip.detail)
                continue
            cut = replace(clip.cut, language=language_code(clip.cut.language))
            name = waveform_digest(clip.waveform)
            if (cut.id, name) in seen or not len(clip.waveform):
                listing.report.drop(cut.language, cut.id, "duplicate id" if len(clip.waveform) else "no speech heard")
                continue
            seen.add((cut.id, name))
            if isinstance(cut.audio, Excerpt) and cut.audio.pointer == TO_BE_COPIED:
                writer = writer or _copier(stored, stack)
                writer.add(Supervision(str(len(copied))), clip.waveform)
                cut.audio = to_be_copied(cut.id, clip.waveform)
                copied.append(len(listing.cuts))
            listing.cuts.append(with_path(cut, partial(relative_to, shard.base)))
            listing.heard.append(name)
            yield name, clip
    for row, member in zip(copied, audio_members(stored.copies) if copied else (), strict=True):
        pointer = Pointer("", member.offset, member.size, digest=member.digest)
        listing.cuts[row].audio = replace(listing.cuts[row].audio, pointer=pointer)


def _copier(stored: StoredShard, stack: ExitStack) -> ShardWriter:
    archive = stack.enter_context(staged(stored.copies))
    manifest = stored.folder / ".copies"  # the listing takes its place
    stack.callback(remove, manifest)
    return stack.enter_context(ShardWriter(manifest, archive))


def _state_of_copies(stored: StoredShard) -> str:
    return fingerprint([stored.copies]) if stored.copies.exists() else ""


def _checksum_of_copies(stored: StoredShard) -> str:
    return checksum(stored.copies) if stored.copies.exists() else ""


def _confirmed(listed: Excerpt | LhotseAudio, found: Excerpt | LhotseAudio) -> Excerpt:
    """Raises `AudioError` unless the audio is as it was."""
    assert isinstance(listed, Excerpt) and isinstance(found, Excerpt)
    if not found.pointer.zip_member:  # a zip's checksums are part of the shard's key
        found.verify()
    if not found.pointer.checksum:
        return listed
    return replace(listed, pointer=replace(listed.pointer, modified=stored_path(found.pointer.path).stat().st_mtime_ns))
