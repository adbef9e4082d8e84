"""TIMIT, Buckeye and L2-ARCTIC."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from zipa.corpora.base import Corpus, Dropped, Hints, Items, Utterance, dropping, required
from zipa.corpora.benchmarks.archives import packed_or_not
from zipa.data.provenance import Source
from zipa.errors import LabelError
from zipa.files import find_files, read_text
from zipa.formats.tiers import Interval, parse_textgrid, stretches
from zipa.ipa.arpabet import arpabet_to_ipa

_TIMIT_SILENT = {"h#", "pau", "bcl", "dcl", "gcl", "kcl", "pcl", "tcl"}


def read_timit(root: Path, _: Hints) -> Corpus:
    """Both halves as one test set, as PRiSM uses it."""

    def items(transcripts: list[Path]) -> Items:
        recordings = {path.with_suffix(""): path for path in find_files(root, r".*\.wav")}
        for path in transcripts:
            speaker = path.parent.name.lower()
            name = f"{speaker}-{path.stem.lower()}"
            with dropping(name, "eng") as found:
                labels = [line.split()[-1] for line in read_text(path).lower().splitlines() if line.strip()]
                ipa = arpabet_to_ipa(label for label in labels if label not in _TIMIT_SILENT)
                audio = recordings.get(path.with_suffix(""), path.with_suffix(".WAV"))
                found.append(Utterance(name, "test", "eng", audio, ipa=ipa, speaker=speaker))
            yield from found

    return Corpus([Source("TIMIT", "LDC")], items(required(find_files(root, r".*\.phn"), "*.PHN", root)))


_BUCKEYE_PAUSE_SECONDS, _BUCKEYE_PHONES = 0.2, range(20, 51)


def read_buckeye(root: Path, _: Hints) -> Corpus:
    """Cut as in ZIPA: at silences of 200 ms, keeping stretches of 20 to 50 phones."""
    return Corpus([Source("Buckeye", "non-commercial, by registration")], _buckeye_tracks(root))


def _buckeye_tracks(root: Path) -> Items:
    done = set()
    for members in packed_or_not(root, r".*\.(phones|wav)"):
        recordings = {member.path.stem: member for member in members if member.path.suffix == ".wav"}
        for member in members:
            track = member.path.stem
            if member.path.suffix != ".phones" or track in done:
                continue
            done.add(track)
            if track in recordings:
                yield from _buckeye_utterances(track, member.read().decode("latin-1"), recordings[track].read())
            else:
                yield Dropped(track, "eng", "no audio")
    required(done, "*.phones or s01.zip", root)


def _buckeye_phones(text: str) -> Iterator[Interval]:
    """Each row has the time at which its phone ends, a colour and a label."""
    start = 0.0
    for end, label in re.findall(r"^[ \t]*(\d+\.?\d*)[ \t]+\d+(.*)", re.split("(?m)^#", text, maxsplit=1)[-1], re.M):
        yield Interval(start, float(end), label.partition(";")[0].replace("+1", "").strip())
        start = float(end)


def _buckeye_utterances(track: str, text: str, audio: bytes) -> Items:
    sounds = [phone for phone in _buckeye_phones(text) if phone.label != "SIL"]
    # What is not the speaker's speech, such as IVER and NOISE, is written in capitals.
    for is_speech, part in itertools.groupby(sounds, lambda sound: not sound.label.isupper()):
        for run in stretches(list(part), _BUCKEYE_PAUSE_SECONDS) if is_speech else ():
            name = f"{track}-{round(run[0].start * 1000):08d}"
            with dropping(name, "eng") as items:
                if any(phone.end < phone.start for phone in run):
                    raise LabelError("times out of order")
                if len(run) not in _BUCKEYE_PHONES:
                    raise LabelError("not 20 to 50 phones long")
                ipa, span = arpabet_to_ipa(phone.label for phone in run), (run[0].start, run[-1].end)
                items.append(Utterance(name, "test", "eng", audio, ipa=ipa, speaker=track[:3], span=span))
            yield from items


def read_l2arctic(root: Path, _: Hints) -> Corpus:
    """The annotated sentences, twice: `standard` has the phones that were due, and `perceived` those heard."""
    return Corpus([Source("L2-ARCTIC", "CC-BY-NC-4.0")], _l2arctic_sentences(root))


def _l2arctic_sentences(root: Path) -> Items:
    done = set()
    for members in packed_or_not(root, r"arctic_.*\.(wav|textgrid)"):
        by_path = {member.path: member for member in members}
        for grid in (member for member in members if member.path.parent.name == "annotation"):
            folder = grid.path.parent.parent
            name = f"{folder.name}-{grid.path.stem}"
            if name in done:
                continue
            done.add(name)
            recording = by_path.get(folder / "wav" / f"{grid.path.stem}.wav")
            with dropping(name, "eng") as items:
                if recording is None:
                    raise LabelError("no audio")
                labels = [phone.label for phone in parse_textgrid(grid.read(), grid.path.name).get("phones", [])]
                for split, field in (("standard", 0), ("perceived", 1)):
                    ipa = arpabet_to_ipa(filter(None, (_l2arctic_phone(label, field) for label in labels)))
                    items.append(Utterance(name, split, "eng", recording.read(), ipa=ipa, speaker=folder.name))
            yield from items
    required(done, "<speaker>/annotation/*.TextGrid", root)


def _l2arctic_phone(label: str, field: int) -> str | None:
    """A label is a phone, or `due,heard,kind of error`. Where what was heard is unclear, what was due stands."""
    fields = [re.sub("[^A-Z012]", "", part) for part in label.upper().split(",")]
    phone = fields[field] if len(fields) > 1 and fields[field] != "ERR" else fields[0]
    return None if phone in ("SIL", "SP", "SPN", "ERR") else phone
