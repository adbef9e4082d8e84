"""Every outside corpus in miniature: its real layout and its known traps, with synthetic sound."""

import gzip
import io
import itertools
import json
import tarfile
import zipfile

import av
import kaldiio
import numpy as np
import pyarrow
import pyarrow.parquet
import soundfile
from synthetic import random_phones, speak, write_split

_takes = itertools.count(1)


def said(phones, rate=16_000):
    """No two takes are alike, or zipa would keep one out of training for being in a test set."""
    return speak(phones, np.random.default_rng(next(_takes)), rate)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def sound(form="WAV", seconds=1.2, rate=16_000, channels=1):
    file = io.BytesIO()
    soundfile.write(
        file, np.stack([np.resize(said("ai", rate), round(seconds * rate))] * channels, 1), rate, format=form
    )
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(folder):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.add(folder, ".")
    return file.getvalue()


def textgrid(seconds, **tiers):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {seconds}"]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, intervals) in enumerate(tiers.items(), start=1):
        lines += [f"  item [{number}]:", '    class = "IntervalTier"', f'    name = "{name}"', "    xmin = 0"]
        lines += [f"    xmax = {seconds}", f"    intervals: size = {len(intervals)}"]
        for i, (start, end, text) in enumerate(intervals, start=1):
            lines += [f"    intervals [{i}]:", f"      xmin = {start}", f"      xmax = {end}", f'      text = "{text}"']
    return "\n".join(lines) + "\n"


def in_turn(labels, step=0.1):
    return [(round(i * step, 3), round((i + 1) * step, 3), label) for i, label in enumerate(labels)]


def asterisk(root):
    """As upstream's archives unpack."""
    words = {"en": "tea", "es": "casa", "fr": "tout", "it": "tutti", "ru": "так"}
    for language, word in words.items():
        lines = ["\ufeff; a comment", "chime: [a tone]", "silent: no audio", f"count: {word} 2"]
        lines += [f"digits/p{i}: {word}." for i in range(24 if language == "en" else 1)]
        put(root / language / f"core-sounds-{language}.txt", "\n".join(lines))
        for name in (line.partition(":")[0] for line in lines[1:] if "silent" not in line):
            with av.open(str(put(root / language / f"{name}.g722", b"")), "w", "g722") as container:
                stream = container.add_stream("g722", 16_000, layout="mono")
                frame = av.AudioFrame.from_ndarray((said("taki") * 32767).astype(np.int16)[None], "s16", "mono")
                frame.sample_rate = 16_000
                container.mux([*stream.encode(frame), *stream.encode(None)])
    return root


def fillets(root):
    for language, text in (("cs", "Co je to?"), ("nl", "Wat is dat?")):
        put(
            root / f"script/ship/dialogs_{language}.lua",
            f'dialogId("a-b", "font", "What \\"is\\" it?")\ndialogStr("{text}")',
        )
        put(root / f"sound/ship/{language}/a-b.ogg", sound("OGG", rate=22_050, channels=2))
    return root


def ipapack(root):
    random = np.random.default_rng(0)

    def cuts(prefix, language, count=2, field="original"):
        for number in range(count):
            phones = random_phones(random, 8)
            fields = {"text": "".join(phones), "language": language, "custom": {field: " ".join(phones) + " ˈa"}}
            yield f"{prefix}-{number}", speak(phones), fields

    def odd(name, text, phones="aiuaiuai", language="en_us"):
        return name, said(phones), {"text": text, "language": language, "custom": {"original": text}}

    folders = {
        "librispeech_shar/train-clean-100": cuts("ls", "English", 6),
        "librispeech_shar/dev-clean": cuts("ls-dev", "English"),
        "librispeech_shar/dev-other": cuts("ls-dev-other", "English"),
        "librispeech_shar/test-clean": cuts("ls-test", "English"),
        "librispeech_shar/test-other": [odd("ls-short", "t͡ʃa?", "ai")],
        "aishell_shar/test": cuts("bac", "Chinese"),
        "mls_dutch_shar/train": cuts("mls", "dutch", field="phones"),
        "fleurs_shar/sd_in-test": cuts("fleurs-sd", "sd_in"),
        "fleurs_shar/sd_in-dev": cuts("fleurs-dev", "sd_in"),
        "cv_shar/train": [
            odd("cv-0", "ga:ta ki", language="zh-CN"),
            odd("cv-brief", "aiuai", "ai"),
            odd("cv-few", "ai"),
            odd("cv-dense", "ai" * 30),
            odd("cv-foreign", "aiu9aiu"),
            odd("ls-test-0", "aiuai"),
        ],
        "kazakh2_shar/audio2": cuts("55_1.wav", "kk"),
        "magicdata_shar/train": cuts("magic", "zh"),
        "doreco_shar/anal1239/part": cuts("/scratch/wds/anal1239/../" + "x" * 120, None),
    }
    for language in ("dutch", "french", "german", "italian", "portuguese", "spanish"):
        folders[f"mls_{language}_shar/test"] = cuts(f"mls-{language}", language, 1, "phones")
    for name, contents in folders.items():
        write_split(root / name, contents, per_shard=4)
    return root


def corrections(root):
    entries = {"ls-0": {"phones_v1_clean": "ɡuɡuɡu"}, "ls-1": {"phones_v1_clean": "a", "drop_flag": True}}
    lines = [json.dumps({"id": name, "duration": 1, "supervisions": [{"custom": c}]}) for name, c in entries.items()]
    put(root / "cuts.000000.jsonl.gz", gzip.compress("\n".join(lines).encode()))
    return root


def commonvoice(root):
    header = "client_id\tpath\tsentence_id\tsentence\tlocale\n"
    put(root / "es/train.tsv", header + 'c\ta.mp3\t1\t"Casa mala\tes\nc\tb.mp3\t2\tSon 2\tes\nc\tbad.mp3\t3\tsal\tes\n')
    put(root / "es/test.tsv", header + "d\tt.mp3\t4\tpan\tes\nd\tu.mp3\t5\tcon\ttab\tes\n")
    put(root / "es/validated.tsv", header + "d\tt.mp3\t4\tpan\tes\n")
    for name in "abt":
        put(root / f"es/clips/{name}.mp3", sound("MP3", rate=48_000))
    put(root / "es/clips/bad.mp3", b"")
    return root


def librispeech(root):
    for number, part in enumerate(("train-clean-100", "dev-clean", "test-other")):
        put(root / f"LibriSpeech/{part}/{number}/5/{number}-5.trans.txt", f"{number}-5-0000 IT'S THE CAT'S\n")
        put(root / f"LibriSpeech/{part}/{number}/5/{number}-5-0000.flac", sound("FLAC"))
    return root


def mls(root):
    for split, number in (("train", 1), ("test", 2)):
        put(root / f"mls_italian_opus/{split}/transcripts.txt", f"{number}_7_000\tl'alba mia\n")
        put(root / f"mls_italian_opus/{split}/audio/{number}/7/{number}_7_000.opus", sound("OGG"))
    return root


def aishell(root):
    put(root / "data_aishell/transcript/aishell_transcript_v0.8.txt", "BAC1 你好  世界\nBAC2 你好世界\n")
    for name in ("train/S1/BAC1", "test/S2/BAC2", "test/S2/BAC3"):
        put(root / f"data_aishell/wav/{name}.wav", sound())
    put(root / "dicts/zho-s.tsv", "你\tni˨˩˦\n你好\tni˧˥xɑʊ˨˩˦,nixɑʊ\n世界\tʂʐ̩˥˩tɕjɛ˥˩\n")
    return root


def fleurs(root):
    put(
        root / "data/es_419/train.tsv",
        '9\t1.wav\t"Sal fina\tsal fina\ts a l\t19200\tMALE\n9\t2.wav\tSal\tsal\ts\t9\tMALE\n',
    )
    put(root / "data/es_419/audio/train.tar.gz", tarred(put(root / "scratch/train/1.wav", sound()).parents[1]))
    put(
        root / "data/es_419/test.tsv", "8\t3.wav\tSon 3/5\tson 35\ts\t19200\tMALE\n8\t4.wav\tPan\tpan\tp\t19200\tMALE\n"
    )
    for number in (3, 4):
        put(root / f"data/es_419/audio/test/{number}.wav", sound())
    return root


def bengali(root):
    put(root / "asr_bengali/utt_spk_text.tsv", "0a1\ts\tমা ২\n")
    put(root / "asr_bengali/data/0a/0a1.flac", sound("FLAC"))
    return root


def tamil(root):
    put(root / "mile/test/trans_files/a.txt", "மா\n")
    put(root / "mile/test/audio_files/a.wav", sound())
    return root


def kazakh_ksc(root):
    put(root / "ISSAI/Meta/dev.csv", "uttID deviceID gender\n5f1 3 M\n")
    put(root / "ISSAI/Transcriptions/5f1.txt", "бала")
    put(root / "ISSAI/Audios_flac/5f1.flac", sound("FLAC"))
    return root


def kazakh_ksd(root):
    put(root / "55.json", json.dumps([{"wav": "audio2/55/55_1.wav", "text": "бала"}]))
    put(root / "audio2/55/55_1.wav", sound())
    return root


def voxangeles(root):
    grid = textgrid(1.2, word=[(0, 0.3, "x")], phone=in_turn(["", "t͡ʃ", "á"]))
    members = {
        "kri/kri-000-001.wav": sound(rate=44_100),
        "kri/kri-000-001.TextGrid": ("\ufeff" + grid).encode("utf-16-be"),
    }
    members |= {
        "__MACOSX/kri/._kri-000-001.wav": b"fork",
        "kri/kri-000-002.wav": sound(),
        "kri/kri-000-003.wav": sound(),
    }
    put(root / "data/audited_aligned/kri.zip", zipped(members))
    put(root / "transcriptions/voxangeles_transcriptions.tsv", "lang\tfile\traw\tupdated\nkri\tkri-000-002\tx\tk͡pa\n")
    return root


def doreco(root):
    phones = in_turn(
        ["tS", "a:", "k_h", "b_<", "a~", "<p:>", "<p:>", "****", "dZ", "@", "N", "?", "r\\", "<<fp>>", "a"]
    )
    rows = [
        f"anal1239,doreco_anal1239_x,{part},S,{ph},{start},{end}"
        for part in ("core", "extended")
        for start, end, ph in phones
    ]
    rows.append("anal1239,restricted,core,S,a,0,1")
    put(root / "anal/doreco_anal1239_ph.csv", "\n".join(["lang,file,core_extended,speaker,ph,start,end", *rows]))
    put(root / "anal/audio/doreco_anal1239_x.wav", sound(seconds=2))
    return root


def tusom(root):
    put(root / "data/mapping.yml", "a.wav:\n  gloss: x\n  no_tones: no\nb.wav:\n  no_tones: ká\n")
    for name in "abc":
        put(root / f"data/wav/{name}.wav", sound(rate=22_050))
    return root


def timit(root):
    for half, speaker in (("TRAIN", "FCJF0"), ("TEST", "MDAB0")):
        labels = "h# dcl jh ix ax-h axr epi q eng pau".split()
        put(root / f"{half}/DR1/{speaker}/SA1.PHN", "".join(f"0 1 {label}\n" for label in labels))
        put(root / f"{half}/DR1/{speaker}/SA1.WAV", sound("NIST"))
    return root


def buckeye(root):
    labels = [
        "{B_TRANS}",
        *["tq+1", "ihn; *", "dx", "ah"] * 3,
        "SIL",
        *["s", "iy"] * 5,
        "IVER",
        "m",
        "ey",
        *["SIL"] * 3,
        "",
    ]
    rows = "".join(f"  {end:.3f}  122 {label}\n\n" for _, end, label in in_turn(labels))
    track = zipped({"s0101a.phones": f"signal caf\xe9\n#\n{rows}".encode("latin-1"), "s0101a.wav": sound(seconds=3.5)})
    put(root / "s01.zip", zipped({"s01/s0101a.zip": track}))
    return root


def l2arctic(root):
    phones = in_turn(["sil", "DH,D,s", "ah0 ", "T, sil, d", "sil,AH,a", "R,R*,s", "IY1,err,s", "Z_", "sp"])
    grid = textgrid(1.2, words=[(0, 1, "x")], phones=phones, IPA=[(0, 1, "two\nlines")])
    put(root / "ABA/annotation/arctic_a0001.TextGrid", grid)
    put(root / "ABA/textgrid/arctic_a0002.TextGrid", grid)
    for number in (1, 2):
        put(root / f"ABA/wav/arctic_a000{number}.wav", sound(rate=44_100))
    return root


def prism_kaldi(root):
    put(root / "test_doreco/wav/a.wav", sound())
    kaldiio.save_ark(str(root / "data.ark"), {"b": (16_000, (speak("aiu") * 32767).astype(np.int16))})
    put(root / "test_doreco/wav.scp", "a test_doreco/wav/a.wav\nb data.ark:2\n")
    put(root / "test_doreco/text.good", "a t͡ʃ a\nb ki\nextra ku\n")
    put(root / "test_doreco/text", "a <deu><pr><notimestamps> wrong\nb <eng>\n")
    return root


def prism_parquet(root):
    rows = [
        {
            "id": "arabic1",
            "audio": {"bytes": sound(rate=44_100, channels=2), "path": None},
            "transcript": "pli:z \u04d5sk",
        }
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), put(root / "data/test-00000-of-00001.parquet", b""))
    return root


def voxlingua(root, speech=sound):
    """A zip for one language, and WebDataset for another."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("-0A4__U__S0---0753.910-0762.010", "b---0001.000-0002.000"):
            archive.writestr(f"et/{name}.wav", speech())
        archive.writestr("et/broken.wav", b"RIFF")
    put(root / "et.zip", file.getvalue())
    with tarfile.open(put(root / "train/xx/000000.tar", b""), "w") as archive:
        for name, content in (("c---0015.950.json", b'{"lang": "fi"}'), ("c---0015.950.wav", speech())):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return root


def mms(root, speech=sound):
    rows = [("long", "abc", sound("FLAC", 45)), ("short", "ab?", speech()), ("lost", "abc", b"")]
    table = pyarrow.Table.from_pylist([{"id": n, "iso3": code, "audio": {"bytes": data}} for n, code, data in rows])
    pyarrow.parquet.write_table(table, put(root / "data/train-00000.parquet", b""))
    return root
