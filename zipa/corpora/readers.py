"""Every reader, by the name that `zipa prepare` knows it by."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from zipa.corpora.base import Corpus, Hints, Utterance, required
from zipa.corpora.benchmarks import english, multilingual, prism
from zipa.corpora.own import annotated, kaldi, manifests, recordings, table
from zipa.corpora.sources import asterisk, festvox, fillets, gcin, klettres, ktuberling, openslr, read_speech, tuxpaint
from zipa.corpora.sources.synthetic.folder import read_synthetic

Reader = Callable[[Path, Hints], Corpus]


def _read_any(root: Path, hints: Hints) -> Corpus:
    """Whichever of the general formats `root` is in."""
    formats: dict[Callable[[Path], list[Path]], Reader] = {
        kaldi.kaldi_folders: kaldi.read_kaldi,
        partial(manifests.find_manifests, ignored=hints.ignored): manifests.read_manifests,
        annotated.find_annotations: annotated.read_annotated,
        table.find_tables: table.read_tables,
    }
    fitting = (reader for find, reader in formats.items() if find(root))
    return required(fitting, "Kaldi data, Lhotse manifests, TextGrid or ELAN files, or table", root)[0](root, hints)


def _read_own(read: Reader, root: Path, hints: Hints) -> Corpus:
    corpus = read(root, hints)
    items = list(corpus.items)
    languages = {item.language for item in items if isinstance(item, Utterance) and item.ipa is None}
    return replace(corpus, items=items, languages=sorted(languages), is_own=True)


READERS: dict[str, Reader] = {
    "auto": partial(_read_own, _read_any),
    "kaldi": partial(_read_own, kaldi.read_kaldi),
    "lhotse": partial(_read_own, manifests.read_manifests),
    "table": partial(_read_own, table.read_tables),
    "annotated": partial(_read_own, annotated.read_annotated),
    "audio": recordings.read_recordings,
    "asterisk": asterisk.read_asterisk,
    "fillets": fillets.read_fillets,
    "tuxpaint": tuxpaint.read_tuxpaint,
    "klettres": klettres.read_klettres,
    "ktuberling": ktuberling.read_ktuberling,
    "gcin-voice": gcin.read_gcin,
    "festvox-ru": festvox.read_festvox_ru,
    "synthetic": read_synthetic,
    "commonvoice": read_speech.read_common_voice,
    "librispeech": read_speech.read_librispeech,
    "mls": read_speech.read_mls,
    "aishell": read_speech.read_aishell,
    "fleurs": read_speech.read_fleurs,
    "openslr": openslr.read_openslr,
    "voxangeles": multilingual.read_voxangeles,
    "doreco": multilingual.read_doreco,
    "tusom": multilingual.read_tusom,
    "timit": english.read_timit,
    "buckeye": english.read_buckeye,
    "l2arctic": english.read_l2arctic,
    "prism": prism.read_prism,
}
