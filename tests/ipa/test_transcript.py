import pytest
from hypothesis import given, strategies

from zipa.errors import LabelError, ZipaError
from zipa.ipa.normalise import FULL, normalise, segment
from zipa.ipa.notation import Notation, change_lines, is_guess
from zipa.ipa.transcript import read_ipa, read_orthography, refuse_spelling
from zipa.scoring.score import Comparison


def label(text, *settings):
    return normalise(read_ipa(text, Notation.of(settings)).spoken, FULL).text


@pytest.mark.parametrize(
    ("typed", "ipa"),
    [
        ("mina (cough) tu [noise]", "mina tu"),
        ("[laughter]", ""),
        ("mina[laughs] {door shuts} ((points at it)) tu", "mina tu"),
        ("mina [a dog barks] tu", "mina tu"),
        ("<unk> sp mina spn xxx pau tu <SIL>", "mina tu"),
        ("sil m a sil", "m a"),
        ("sil vu plɛ", "sil vu plɛ"),
        ("pau", "pau"),
        ("lə (en)fʊtbɔːl(fr)", "lə fʊtbɔːl"),
        ("[kʰæt] /kata/", "kʰæt kata"),
        ("[kata]", "kata"),
        ("ni-ka=mu, ko~kolo-∅ ta!", "nikamu kokolo ta"),
        ("<su> su- sumi s<um>ulat", "su su sumi sumulat"),
        ("tala(n) (ka)mu(na)", "talan kamuna"),
        ("ma:55 li-31 pa²¹", "maː˥˥ li˧˩ pa˨˩"),
        ("ma | ma ‖", "ma ma"),
        ("lo?o ?ala mu?", "loʔo ʔala mu"),
        ("ke'u 'ala k'a ba'nana ta’", "keʔu ʔala kʼa banana taʔ"),
        ("‘mina tu’ “ka”", "mina tu ka"),
        ("šuči ǰaža ƛa·ñ x̣ǎ", "ʃut͡ʃi d͡ʒaʒa t͡ɬaːɲ χa\u030c"),
        ("Mina !oa", "mina ǃoa"),
    ],
)
def test_field_notation(typed, ipa):
    assert label(typed) == ipa
    as_scored = Comparison({"a": typed + " a"}, {"a": ipa + " a"}, keep_tones=True, notation=Notation()).scores()
    assert as_scored["per"] == 0 or typed in ("pau", "[kata]", "sil m a sil")


@pytest.mark.parametrize(
    ("typed", "setting", "ipa"),
    [
        ("mu?", "question=glottal", "muʔ"),
        ("lo?o", "question=punctuation", "loo"),
        ("ba'nana", "apostrophe=glottal", "baʔnana"),
        ("ke'u", "apostrophe=stress", "keu"),
        ("ma3", "digits=drop", "ma"),
        ("tala(n)", "optional=drop", "tala"),
        ("mina (tuka) a", "brackets=speech", "mina tuka a"),
        ("mina pau", "markers=speech", "mina pau"),
        ("yacüš", "letters=americanist", "jat͡syʃ"),
        ("ša", "letters=ipa", "s\u030ca"),
        ("|oa", "bar=click", "ǀoa"),
        ("!oa", "exclamation=punctuation", "oa"),
    ],
)
def test_a_guess_names_the_setting_that_decides(typed, setting, ipa):
    (line, *_) = change_lines(read_ipa(typed).changes, "others")
    assert f"--notation {setting.partition('=')[0]}=" in line and label(typed) != ipa == label(typed, setting)
    assert not any(map(is_guess, read_ipa(typed, Notation.of([setting])).changes))


def test_words_stay_as_typed_and_unknown_speech_is_no_label():
    transcript = read_ipa("ni-ka=mu tala(n) [noise] lo?o")
    assert [word.written for word in transcript.complete().words] == ["ni-ka=mu", "tala(n)", "lo?o"]
    for text in ("a xxx", "a <unk>", "a [unintelligible]", "a spn"):
        with pytest.raises(LabelError, match="untranscribed"):
            read_ipa(text).complete()


def test_ordinary_text_keeps_what_a_reader_would_say():
    assert read_orthography("[noise] good (very good) pau day (laughs)", "eng").spoken == "good (very good) day"
    assert read_orthography("la pau <NOISE>", "cat").spoken == "la pau"


@given(strategies.text("amk ʃ()[]<>{}?'-~5|.xsp", max_size=25))
def test_no_letter_vanishes_uncounted(text):
    transcript = read_ipa(text)
    kept = transcript.spoken + "".join(note.written for note in transcript.notes)
    assert all(kept.count(letter) == text.count(letter) for letter in "amkʃxsp")


def test_spelling_is_not_taken_for_ipa():
    for spelling in ("the cat sat with the others", "Casa"):
        with pytest.raises(ZipaError, match="look like spelling"):
            refuse_spelling([spelling], "")
    for ipa in ("mina tu kata", "thu mina kata", "ðə kæt ʃoo thi"):
        assert refuse_spelling([ipa], "") is None


@pytest.mark.parametrize(
    ("text", "phones"),
    [("baːᵑɡa", "b aː ᵑɡ a"), ("ka ᵐba", "k a ᵐb a"), ("aⁿd͡ʒʷa", "a ⁿd͡ʒʷ a"), ("bɪdⁿ ta", "b ɪ dⁿ t a")],
)
def test_a_prenasalised_stop_is_one_phone(text, phones):
    assert segment(normalise(text, FULL).text) == phones.split()
    ((*aligned,),) = Comparison({"a": text}, {"a": text}).alignments()
    assert [phone for phone, _ in aligned] == phones.split()
