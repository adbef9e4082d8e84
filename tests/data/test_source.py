"""Whatever Lhotse users make. Each word is a tone, so the audio shows whether a label is its own."""

import gzip
import json
import tarfile

import numpy as np
import pytest
import soundfile
from fieldwork import dropped
from lhotse import CutSet, Recording, RecordingSet, SupervisionSegment, SupervisionSet, validate

from zipa.data.index import CutIndex
from zipa.data.source import PARTIAL

HERTZ = {"ma": 400, "lo": 900, "si": 2100, "ku": 3300}


def recording(path, words, seconds, rate=16_000, channels=1):
    """`words` are (text, start, duration, channel)."""
    samples = np.random.default_rng(0).normal(0, 1e-3, (round(seconds * rate), channels))
    supervisions = []
    for text, start, duration, channel in words:
        time = np.arange(round(duration * rate)) / rate
        samples[round(start * rate) :][: len(time), channel] += 0.3 * np.sin(2 * np.pi * HERTZ[text] * time)
        fields = {"text": text, "language": "Spanish", "speaker": text.upper()}
        supervisions.append(SupervisionSegment(text, path.stem, start, duration, channel, **fields))
    soundfile.write(path, samples, rate)
    return CutSet.from_manifests(RecordingSet([Recording.from_file(path)]), SupervisionSet(supervisions))


def word_in(waveform):
    """The tone that lasts from the start to the end."""
    found = set()
    for part in np.array_split(waveform, 4):
        hertz = np.abs(np.fft.rfft(part)).argmax() * 16_000 / len(part)
        found.add(next((word for word, own in HERTZ.items() if abs(hertz / own - 1) < 0.15), None))
    return found.pop() if len(found) == 1 else None


def talk(folder, rate=16_000):
    return recording(folder / "talk.wav", [("ma", 0.5, 1.05, 0), ("lo", 1.45, 1, 0), ("si", 4.5, 1, 0)], 6, rate)


def call(folder):
    return recording(folder / "call.wav", [("ma", 0, 1.5, 0), ("lo", 0.5, 1, 1), ("si", 2, 1, 1)], 3, 44_100, 2)


def singles(folder):
    return [recording(folder / f"{word}.wav", [(word, 0, 1, 0)], 1)[0] for word in ("ma", "lo", "si")]


def mixed(folder):
    ma, lo, si = singles(folder)
    return CutSet([ma.mix(lo, offset_other_by=0.3, snr=-6).append(si)])


def with_noise(folder):
    soundfile.write(folder / "noise.wav", np.random.default_rng(0).normal(0, 0.1, 48_000), 16_000)
    noise = Recording.from_file(folder / "noise.wav").to_cut()
    return CutSet([cut.mix(noise, snr=10) for cut in singles(folder)])


KINDS = {
    "long": talk,
    "neighbours": lambda folder: talk(folder).trim_to_supervisions(),
    "padded neighbours": lambda folder: talk(folder).trim_to_supervisions().pad(duration=3),
    "windows": lambda folder: talk(folder).cut_into_windows(1.0),
    "overlapping windows": lambda folder: talk(folder).cut_into_windows(3.0, hop=1.0),
    "channels": call,
    "padded channels": lambda folder: call(folder).pad(duration=4),
    "a cut for each channel": lambda folder: CutSet(call(folder)[0].to_mono()),
    "resampled": lambda folder: talk(folder, 48_000).resample(16_000).trim_to_supervisions(keep_overlapping=False),
    "faster": lambda folder: talk(folder).perturb_speed(1.1, affix_id=False),
    "padded": lambda folder: CutSet(singles(folder)).pad(duration=2.5, direction="both"),
    "mixed": mixed,
    "noise": with_noise,
}
AS_SHAR = ["long", "neighbours", "overlapping windows", "channels", "a cut for each channel", "resampled"]


def saved(kind, form, folder):
    cuts = KINDS[kind](folder).to_eager()
    if form == "manifest":
        cuts.to_file(folder / "cuts_train.jsonl.gz")
        return folder / "cuts_train.jsonl.gz"
    (folder / "shar").mkdir()
    cuts.to_shar(folder / "shar", {"recording": "flac"}, shard_size=2 if form == "shar" else None)
    return folder / "shar"


@pytest.mark.parametrize(
    ("kind", "form"),
    [*((kind, "manifest") for kind in KINDS), *((kind, "shar") for kind in AS_SHAR), ("long", "unsharded")],
)
def test_each_label_is_on_its_own_audio_in_every_command(kind, form, ok, trained, tmp_path):
    source = saved(kind, form, tmp_path)
    ok("prepare lhotse --ipa --split train --out prepared", source)
    for index in (CutIndex(source), CutIndex(tmp_path / "prepared/train")):
        found = sorted((cut.label, word_in(cut.audio.load()), cut.speaker) for cut in index if cut.label)
        assert found == [(word, word, word.upper()) for word in ("lo", "ma", "si")]

    ok("pseudo-label --keep 100 --device cpu --out pseudo --teacher", trained, "--data", source)
    pseudo = [cut for cut in CutIndex(tmp_path / "pseudo/train") if cut.speaker]
    assert pseudo and all(word_in(cut.audio.load()) == cut.speaker.lower() for cut in pseudo)
    for cut in CutSet.from_shar(in_dir=tmp_path / "pseudo/train"):
        validate(cut, read_data=True)
        speaker = cut.supervisions[0].speaker
        assert word_in(cut.resample(16_000).load_audio().mean(0)) == (speaker and speaker.lower())


def test_a_supervision_that_shar_windows_have_divided_is_named_and_never_used(ok, tmp_path):
    (tmp_path / "shar").mkdir()
    talk(tmp_path).cut_into_windows(2.0).to_shar(tmp_path / "shar", {"recording": "flac"})
    assert [cut.label for cut in CutIndex(tmp_path / "shar")] == ["ma", "si"]
    ok("prepare lhotse shar --ipa --split train --out prepared")
    assert dropped(tmp_path / "prepared") == {PARTIAL: ["talk-0-0-lo", "talk-0-1-lo"]}


def test_copies_that_share_a_supervision_are_all_kept(ok, tmp_path):
    (CutSet(singles(tmp_path)) + with_noise(tmp_path)).to_file("cuts.jsonl")
    assert "kept 6 of 6" in ok("prepare lhotse cuts.jsonl --ipa --split train --out prepared")


def test_a_pool_s_manifest_that_now_names_another_channel_is_labelled_again(ok, trained, tmp_path):
    for cut, word in zip(call(tmp_path)[0].truncate(offset=0.5, duration=1).to_mono(), ("ma", "lo"), strict=True):
        CutSet([cut.drop_supervisions().with_id("same")]).to_file("cuts.jsonl")
        ok("pseudo-label --out pseudo --data cuts.jsonl --teacher", trained)
        assert word_in(CutIndex(tmp_path / "pseudo/train").audio(0)) == word


def test_audio_is_found_by_id_when_a_manifest_is_filtered_or_reordered(tmp_path):
    (tmp_path / "shar").mkdir()
    names = {"ma": "é/" + "long" * 40, "lo": "a.b", "si": "si"}
    CutSet([cut.with_id(names[cut.supervisions[0].text]) for cut in singles(tmp_path)]).to_shar(
        tmp_path / "shar", {"recording": "wav"}
    )
    manifest = tmp_path / "shar/cuts.000000.jsonl.gz"
    ma, _, si = gzip.decompress(manifest.read_bytes()).splitlines(keepends=True)
    manifest.write_bytes(gzip.compress(si + ma))
    assert [(cut.label, word_in(cut.audio.load())) for cut in CutIndex(manifest.parent)] == [("si", "si"), ("ma", "ma")]


def test_our_cuts_stay_right_after_going_through_lhotse(ok, trained, tmp_path):
    ok("prepare lhotse --ipa --split train --out prepared", saved("long", "manifest", tmp_path))
    ok("pseudo-label --keep 100 --device cpu --out pseudo --data cuts_train.jsonl.gz --teacher", trained)
    for name in ("prepared", "pseudo"):
        (again := tmp_path / f"{name}-again").mkdir()
        cuts = CutSet.from_shar(in_dir=tmp_path / name / "train").to_eager().perturb_volume(0.5, affix_id=False)
        for cut in cuts:
            del cut.custom["shard_origin"]
        cuts.to_shar(again, {"recording": "flac"})
        assert {word_in(cut.audio.load()) == cut.speaker.lower() for cut in CutIndex(again)} == {True}


@pytest.mark.parametrize("source", [{"type": "command", "source": "{}"}, {"type": "url", "source": "pipe:{}"}])
def test_a_command_runs_only_when_it_is_allowed(source, ok, trained, tmp_path):
    fields = singles(tmp_path)[0].to_dict()
    command = source["source"].format(f"touch {tmp_path}/ran; cat {tmp_path}/ma.wav")
    fields["recording"]["sources"][0] |= source | {"source": command}
    (tmp_path / "cuts.jsonl").write_text(json.dumps(fields) + "\n")
    lines = [
        "prepare lhotse cuts.jsonl --ipa --split train --out prepared",
        f"decode --model {trained} --data cuts.jsonl --out decoded",
        f"pseudo-label --teacher {trained} --data cuts.jsonl --out pseudo --device cpu",
        f"audit --teacher {trained} --data cuts.jsonl --out audited --device cpu",
        "train --data cuts.jsonl --exp-dir exp --max-steps 1",
    ]
    for line in lines:
        assert "--run-commands" in ok(line, status=2) and not (tmp_path / "ran").exists()
    for line in lines:
        ok(line, "--run-commands")
        (tmp_path / "ran").unlink()
    assert len(CutIndex(tmp_path / "pseudo/train").audio(0)) == 16_000 and not (tmp_path / "ran").exists()


def test_ids_that_are_paths_stay_inside_the_archive(ok, tmp_path):
    singles(tmp_path)
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/all.csv").write_text(f"audio,ipa\n../ma.wav,ma\n{tmp_path}/lo.wav,lo\n")
    ok("prepare table lists/all.csv --split train --out 100%s")
    with tarfile.open(tmp_path / "100%s/train/recording.000000.tar") as archive:
        assert not [name for name in archive.getnames() if name.startswith("/") or ".." in name.split("/")]
    cuts = CutSet.from_shar(in_dir=tmp_path / "100%s/train")
    assert [word_in(cut.load_audio()[0]) for cut in cuts] == [cut.supervisions[0].text for cut in cuts] == ["ma", "lo"]
    assert not dropped(tmp_path / "100%s")
