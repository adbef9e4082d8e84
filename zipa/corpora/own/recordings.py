"""A folder of recordings without transcripts."""

from pathlib import Path

from zipa.audio.read import AUDIO_FILES
from zipa.corpora.base import Corpus, Hints, Utterance, required, untranscribed
from zipa.data.provenance import Source
from zipa.files import find_files
from zipa.ipa import languages


def read_recordings(root: Path, hints: Hints) -> Corpus:
    """Each file is one utterance, which only a pool takes."""
    files = required(find_files(root, AUDIO_FILES, hints.ignored), "audio files", root)
    folder = root if root.is_dir() else root.parent
    language = hints.language or languages.UNKNOWN
    speech = (Utterance(path.relative_to(folder).as_posix(), "train", language, path) for path in files)
    return Corpus([Source(root.resolve().name)], (untranscribed(utterance, "no text") for utterance in speech))
