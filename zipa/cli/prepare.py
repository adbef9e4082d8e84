"""`zipa prepare`."""

from pathlib import Path

import click

from zipa.cli.common import COUNT, EXISTING, OUT_FOLDER, g2p_option, notation_option, run_commands_option
from zipa.errors import UNREADABLE, Status, ZipaError, unknown

_POSITIVE = click.FloatRange(0, min_open=True)


@click.command()
@click.argument("corpus")
@click.argument("source", type=EXISTING)
@click.option("--out", required=True, type=OUT_FOLDER, help="Gets a folder of Lhotse Shar for each split.")
@click.option("--language", help="A code or an English name, where the corpus does not say.")
@click.option("--ipa", is_flag=True, help="The transcripts are IPA already.")
@click.option("--tier", "tiers", multiple=True, help="The TextGrid or ELAN tier to read. Repeatable.")
@click.option("--split", help="Put everything in this split.")
@click.option("--only", multiple=True, metavar="PATTERN", help="Take only this language, speaker or id. Repeatable.")
@click.option("--without", multiple=True, metavar="PATTERN", help="Leave this one out. Repeatable.")
@click.option("--cuts-per-speaker", type=COUNT, help="Take at most so many utterances of a speaker in each split.")
@click.option("--trim", is_flag=True, help="Cut the silence before and after each utterance to 0.2 s.")
@click.option("--licence", help="The corpus's licence. Models trained on it record this.")
@g2p_option
@notation_option
@click.option("--lexicons", type=EXISTING, help="A folder of <language>.tsv, such as CharsiuG2P's dicts.")
@click.option("--g2p-model", help="CharsiuG2P's model: a folder, or another id on the hub.")
@click.option("--keep-tones", is_flag=True, help="Leave tones in the labels.")
@click.option("--keep-ties", is_flag=True, help="Leave tie bars in the labels, so that an affricate is one phone.")
@click.option("--powsm", is_flag=True, help="POWSM's style of label: with tie bars, and with narrower English.")
@click.option("--paper-filters/--no-paper-filters", default=None, help="ZIPA's limits on length. On for ipapack.")
@click.option("--max-seconds", type=_POSITIVE, help="Drop labelled cuts that are longer.")
@click.option("--max-phone-rate", type=_POSITIVE, help="Drop cuts whose labels have more phones a second.")
@click.option("--withhold", type=click.FloatRange(0, 100), default=0, help="Ignore this % of training transcripts.")
@click.option("--pool", is_flag=True, help="Write only the training speech whose text is unusable or withheld.")
@click.option("--subset", "subsets", multiple=True, help="For ipapack: only this subset. Repeatable.")
@click.option("--label-field", default="text", help="For ipapack: text, or a custom field such as original.")
@click.option("--corrections", type=EXISTING, help="For ipapack: the folder of corrected labels.")
@run_commands_option
@click.option("--jobs", type=COUNT, help="Worker processes. Default: one for each core.")
def prepare(
    corpus: str,
    source: Path,
    out: Path,
    language: str | None,
    ipa: bool,
    tiers: tuple[str, ...],
    split: str | None,
    only: tuple[str, ...],
    without: tuple[str, ...],
    cuts_per_speaker: int | None,
    trim: bool,
    licence: str | None,
    g2p: tuple[str, ...],
    notation: tuple[str, ...],
    lexicons: Path | None,
    g2p_model: str | None,
    keep_tones: bool,
    keep_ties: bool,
    powsm: bool,
    paper_filters: bool | None,
    max_seconds: float | None,
    max_phone_rate: float | None,
    withhold: float,
    pool: bool,
    subsets: tuple[str, ...],
    label_field: str,
    corrections: Path | None,
    run_commands: bool,
    jobs: int | None,
) -> int:
    """Label a corpus with IPA and store it as Lhotse Shar. If interrupted, the same command carries on.

    \b
    CORPUS is one of:
      your own     auto, kaldi, lhotse, table (CSV or TSV), annotated (TextGrid or ELAN),
                   audio (recordings without text, for --pool)
      to train on  ipapack, ipapack-pseudo, commonvoice, librispeech, mls, aishell, fleurs, openslr,
                   asterisk, fillets, synthetic, tuxpaint, klettres, ktuberling, gcin-voice, festvox-ru
      to test on   voxangeles, doreco, tusom, timit, buckeye, l2arctic, prism
    """
    from dataclasses import replace

    from zipa.console import log
    from zipa.corpora.base import Hints
    from zipa.corpora.ipapack.prepare import RELEASES, prepare_ipapack
    from zipa.corpora.labelling import Labelling
    from zipa.corpora.prepare import prepare as prepare_corpus
    from zipa.corpora.readers import READERS
    from zipa.corpora.selection import Selection
    from zipa.g2p.choice import Converters
    from zipa.ipa import languages
    from zipa.ipa.normalise import Style
    from zipa.ipa.notation import Notation
    from zipa.outputs import Output
    from zipa.threads import available_cores

    released = corpus in RELEASES
    if not (released or corpus in READERS):
        raise unknown("corpus", corpus, [*READERS, *RELEASES])
    labelling = Labelling(
        Style(keep_ties or powsm, keep_tones),
        released if paper_filters is None else paper_filters,
        withhold,
        pool,
        powsm,
        Notation.of(notation),
        max_seconds,
        max_phone_rate,
    )
    jobs = jobs or available_cores()
    selection = Selection(only, without, cuts_per_speaker)
    if released:
        if selection != Selection() or trim or max_seconds or max_phone_rate:
            raise ZipaError("ipapack's cuts are used as they are; choose among them with --subset and --paper-filters")
        if language or split or licence or g2p or lexicons or withhold or pool:
            raise ZipaError("ipapack comes with its own languages, splits, licences and IPA")
        report = prepare_ipapack(RELEASES[corpus], source, out, labelling, subsets, label_field, corrections, jobs)
    else:
        if subsets or corrections or label_field != "text":
            raise ZipaError("--subset, --label-field and --corrections are for ipapack")
        converters = Converters(g2p, lexicons, g2p_model)
        # A user's own table needs no language.
        unnamed = languages.UNKNOWN if any("=" not in choice for choice in g2p) else None
        found = READERS[corpus](
            source, Hints(language or unnamed, ipa, tiers, run_commands, (out,), labelling.notation)
        )
        found = replace(found, items=selection.of(found.items, split, pool))
        if licence:
            found = replace(found, sources=[entry.under(licence) for entry in found.sources])
        report = prepare_corpus(found, Output(out, "prepare", [source]), labelling, converters, split, jobs, trim)
    log.info("%s; see %s", report.summary(), out / "report.json")
    return Status.SOME_FAILED if report.dropped_items.keys() & {UNREADABLE, "unreadable annotation"} else 0
