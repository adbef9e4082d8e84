import random
from importlib.metadata import version

import epitran
import pytest
import torch

from zipa.errors import LabelError, ZipaError
from zipa.g2p.choice import Converters
from zipa.g2p.converter import Converter
from zipa.g2p.dictionaries import Lexicon
from zipa.g2p.epitran_rules import Epitran
from zipa.g2p.method import Pronunciation
from zipa.ipa.languages import language_code


@pytest.mark.parametrize(
    ("language", "text", "ipa"),
    [
        ("eng", "The cat’s 21 — “hats”.", "ðə kæts twɛnti wʌn hæts"),
        ("ita", "L'alba, ３", "lalba tre"),
        ("rus", "Так!", "tak"),
    ],
)
def test_apostrophes_stay_in_their_words_and_digits_are_read(language, text, ipa):
    assert Converters(["eng=cmudict", "epitran"])[language]([text]) == [ipa]


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("eng", "3/4"),
        ("eng", "St. Paul"),
        ("eng", "007"),
        ("deu", "am 3. Mai"),
        ("rus", "так γάτα"),
        ("kab", "2"),
        ("zzz", "a"),
    ],
)
def test_what_cannot_be_converted_is_refused_not_left_out(language, text):
    assert isinstance(Converters()[language]([text])[0], LabelError)


def test_each_word_is_converted_once_by_the_first_method_that_knows_it(tmp_path):
    asked = []

    def rules(words):
        asked.extend(words)
        return {word: Pronunciation(word.replace("two", "tu")) for word in words}

    rules.name = "rules"
    (tmp_path / "words.tsv").write_text("\ufeffOne\tw ʌ n,wɒn\r\none\twʌn\r\n")
    converter = Converter("eng", [Lexicon(tmp_path / "words.tsv"), rules])
    assert converter(["One two, two.", "ONE"]) + converter(["(two) six"]) == ["wʌn tu tu", "wʌn", "tu six"]
    assert asked == ["two", "six"]


@pytest.mark.parametrize("code", ["deu-Latn", "fra-Latn", "rus-Cyrl", "hin-Deva", "vie-Latn", "ara-Arab"])
def test_our_use_of_epitran_s_rules_equals_its_own(code):
    rules, method = epitran.Epitran(code), Epitran([code])
    random.seed(0)
    spellings = [spelling for spelling in rules.epi.g2p if method([spelling]) and not set(spelling) & set("'’")]
    words = ["".join(random.choices(spellings, k=random.randint(1, 7))).title() for _ in range(300)]
    assert method(words) == {word: Pronunciation(ipa) for word in words if (ipa := rules.transliterate(word))}


def test_the_choice_is_made_for_each_language():
    converters = Converters(["German=epitran:deu-Latn-nar", "fr=charsiu:fra-qu"], model="here")
    names = [converters[language].name for language in ("deu", "fra", "yor", "tts")]
    epitran_version = version("epitran")
    assert names == [
        f"epitran:deu-Latn-nar@{epitran_version}",
        "charsiu:fra-qu@here",
        f"epitran:yor-Latn@{epitran_version}",
        "charsiu:tts@here",
    ]
    for choice in ("epitran", "epitran:eng-Latn", "epitram"):
        with pytest.raises(ZipaError):
            Converters([choice])["eng"]


def test_charsiu_s_bytes_are_byt5_s(tmp_path):
    transformers = pytest.importorskip("transformers")
    tokenizer, pairs = transformers.ByT5Tokenizer(), {"γάτα": "ˈɣata", "ναι": "ne"}
    inputs = tokenizer(
        [f"<gre>: {word}" for word in pairs], padding=True, add_special_tokens=False, return_tensors="pt"
    )
    targets = tokenizer(list(pairs.values()), padding=True, return_tensors="pt").input_ids
    torch.manual_seed(0)
    shape = transformers.T5Config(
        vocab_size=384,
        d_model=32,
        d_kv=8,
        d_ff=32,
        num_layers=1,
        num_heads=2,
        dropout_rate=0.0,
        decoder_start_token_id=0,
    )
    model = transformers.T5ForConditionalGeneration(shape)
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(120):
        optimiser.zero_grad()
        model(**inputs, labels=targets).loss.backward()
        optimiser.step()
    model.save_pretrained(tmp_path)
    assert Converters(["charsiu"], model=str(tmp_path))["ell"](["Ναι, γάτα"]) == ["ne ˈɣata"]


def test_language_codes():
    names = "English en en_us zh-CN zh-HK Chinese cmn_hans_cn sv-SE german ger fil yue anal1239 tusom".split()
    assert (
        list(map(language_code, [*names, None]))
        == "eng eng eng cmn yue cmn cmn swe deu deu fil yue anal1239 tusom und".split()
    )
