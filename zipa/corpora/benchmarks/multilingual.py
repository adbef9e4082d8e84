"""VoxAngeles, DoReCo and Tusom2021."""

import itertools
import re
from pathlib import Path

import yaml

from zipa.corpora.base import Corpus, Dropped, Hints, Items, Utterance, dropping, required
from zipa.corpora.benchmarks.archives import packed_or_not
from zipa.data.provenance import Source
from zipa.errors import LabelError, ZipaError
from zipa.files import find_files, read_text
from zipa.formats.table import read_columns
from zipa.formats.tiers import Interval, parse_textgrid, stretches
from zipa.ipa.xsampa import xsampa_to_ipa


def read_voxangeles(root: Path, _: Hints) -> Corpus:
    """The repository, its `audited_aligned` folder, or some of its languages, zipped or not."""
    audited = [path for depth in range(3) for path in root.glob("*/" * depth + "audited_aligned")]
    tables = find_files(root, r"voxangeles_transcriptions\.tsv")
    return Corpus([Source("VoxAngeles", "CC-BY-NC-4.0")], _words(audited[0] if audited else root, tables))


def _words(root: Path, tables: list[Path]) -> Items:
    """A word's reference is in the table of transcriptions, if that is there, and else in its TextGrid."""
    references = {}
    for table in tables[:1]:
        rows = read_columns(read_text(table), {"id": "file", "ipa": "updated"}, lambda has: len(has) == 2, table)
        references = {row["id"]: row["ipa"] for row in required(rows or [], "columns file and updated", table)}
    done = set()
    for members in packed_or_not(root, r"[a-z]{3}-\d+-\d+.*\.(wav|flac|textgrid)"):
        grids = {member.path.stem: member for member in members if member.path.suffix.lower() == ".textgrid"}
        for audio in members:
            name = audio.path.stem
            if audio is grids.get(name) or name in done:  # a language may be there both zipped and unzipped
                continue
            done.add(name)
            with dropping(name, name[:3]) as items:
                ipa = references.get(name)
                if not ipa and name in grids:
                    tiers = parse_textgrid(grids[name].read(), grids[name].path.name)
                    ipa = "".join(phone.label for phone in tiers.get("phones") or tiers.get("phone") or [])
                if not ipa:
                    raise LabelError("no text")
                items.append(Utterance(name, "test", name[:3], audio.read(), ipa=ipa))
            yield from items
    required(done, "recordings such as ace-000-000.wav", root)


_DORECO_COLUMNS = {name: name for name in ("lang", "file", "speaker", "ph", "start", "end")}
_DORECO_PAUSE_SECONDS, _FEWEST_PHONES = 0.2, 5


def read_doreco(root: Path, _: Hints) -> Corpus:
    """`*_ph.csv` and the recordings. Utterances run from pause to pause, and hold no filler or unidentified speech."""
    tables = required(find_files(root, r".*_ph\.csv"), "*_ph.csv", root)
    recordings = {path.stem: path for path in find_files(root, r".*\.wav")}
    items = (item for table in tables for item in _doreco_language(table, recordings))
    return Corpus([Source("DoReCo", "varies by language; some are CC-BY-NC")], items)


def _doreco_language(table: Path, recordings: dict[str, Path]) -> Items:
    headings = _DORECO_COLUMNS | {"part": "core extended"}
    rows = read_columns(read_text(table), headings, lambda has: has >= _DORECO_COLUMNS.keys(), table)
    core = [
        row
        for row in required(rows or [], "columns " + ", ".join(_DORECO_COLUMNS), table)
        if row.get("part") != "extended"
    ]

    def turn(row: dict[str, str]) -> tuple[str, str, str]:
        return row["lang"], row["file"], row["speaker"]

    for (language, file, speaker), group in itertools.groupby(sorted(core, key=turn), turn):
        audio = recordings.get(file) or recordings.get(f"doreco_{language}_{file}")
        if audio is None:
            yield Dropped(f"{file}-{speaker}", language, "no audio")
            continue
        try:
            phones = sorted(Interval(float(r["start"]), float(r["end"]), r["ph"]) for r in group if r["ph"] != "<p:>")
        except ValueError as error:
            raise ZipaError(f"{table}: expected times in seconds: {error}") from None
        for run in stretches(phones, _DORECO_PAUSE_SECONDS):
            for is_speech, part in itertools.groupby(run, lambda phone: not re.match(r"<<|\*\*|$", phone.label)):
                spoken = list(part)
                name = f"{file}-{speaker}-{round(spoken[0].start * 1000):08d}"
                with dropping(name, language) as items:
                    if not is_speech or len(spoken) < _FEWEST_PHONES:
                        raise LabelError(f"under {_FEWEST_PHONES} phones" if is_speech else "not transcribed")
                    ipa = "".join(xsampa_to_ipa(phone.label) for phone in spoken)
                    span = spoken[0].start, spoken[-1].end
                    items.append(Utterance(name, "test", language, audio, ipa=ipa, speaker=speaker, span=span))
                yield from items


def read_tusom(root: Path, _: Hints) -> Corpus:
    """All of `mapping.yml`, without tones, as PRiSM uses it. Or else a `tusom.tsv` of the same words."""
    listings = find_files(root, r"mapping\.yml") or find_files(root, r"tusom\.tsv")
    listing = required(listings, "mapping.yml or tusom.tsv", root)[0]
    words = _tusom_table(listing) if listing.suffix == ".tsv" else _tusom_mapping(listing)
    return Corpus([Source("Tusom2021", "MIT")], words)


def _tusom_table(table: Path) -> list[Utterance]:
    headings = {name: name for name in ("id", "audio", "ipa")}
    rows = read_columns(read_text(table), headings, lambda has: has >= headings.keys(), table)
    return [
        Utterance(row["id"], "test", "tusom", table.parent / row["audio"], ipa=row["ipa"])
        for row in required(rows or [], "columns id, audio and ipa", table)
    ]


def _tusom_mapping(mapping: Path) -> list[Utterance]:
    try:
        # As plain strings: a word such as `no` would otherwise be read as false.
        entries = yaml.load(read_text(mapping), yaml.BaseLoader)
        labels = {Path(name): str(entry["no_tones"]) for name, entry in entries.items()}
    except (yaml.YAMLError, AttributeError, TypeError, KeyError):
        raise ZipaError(f"{mapping}: expected a no_tones for each WAV's name") from None
    folder = mapping.with_name("wav")
    return [Utterance(wav.stem, "test", "tusom", folder / f"{wav.stem}.wav", ipa=ipa) for wav, ipa in labels.items()]
