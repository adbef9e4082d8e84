import pytest
from outside import shared

from zipa.errors import LabelError, ZipaError
from zipa.ipa.tokens import TokenList, phone_tokens, unigram_tokens, zipa_tokens

LABELS = ["tʰaka", "katʰa ɡaç", "a\u0303ːtʰa"] * 20


def test_zipa_tokens_are_the_released_ones():
    assert zipa_tokens().symbols == TokenList.read(shared("golden/zipa_ctc/tokens.txt")).symbols


@pytest.mark.parametrize("tokens", [zipa_tokens(), phone_tokens(LABELS), unigram_tokens(LABELS, 20)])
def test_labels_survive_encoding_and_the_list_survives_saving(tokens, tmp_path):
    for label in LABELS[:3]:
        assert "".join(tokens.spellings[i] for i in tokens.encode(label)[0]) == label.replace(" ", "")
    tokens.save(tmp_path / "tokens.txt")
    assert TokenList.read(tmp_path / "tokens.txt").symbols == tokens.symbols


def test_a_whole_phone_is_one_token():
    assert len(phone_tokens(LABELS).encode("tʰa")[0]) == 2


def test_a_mark_without_a_token_is_counted_and_a_letter_is_refused():
    assert any("U+0324" in change for change in zipa_tokens().encode("a\u0324")[1])
    with pytest.raises(LabelError, match="U\\+0283"):
        phone_tokens(LABELS).encode("ʃa")


@pytest.mark.parametrize("text", ["a 0\nb 1\n", "<blk> 0\nb 2\n", "<blk>\n", ""])
def test_a_broken_list_is_refused(text, tmp_path):
    (tmp_path / "tokens.txt").write_text(text)
    with pytest.raises(ZipaError, match=r"tokens\.txt"):
        TokenList.read(tmp_path / "tokens.txt")
