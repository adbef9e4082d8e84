import pytest

from zipa.errors import LabelError
from zipa.ipa.powsm import powsm_label


def test_only_english_is_made_narrower():
    assert powsm_label("pæn, bɪɫ ɫæp tʃɪp", "eng") == "pʰæ\u0303n pɪl\u0334 læp tʃɪp"
    assert powsm_label("pan ʡaᶑ t͡s", "deu") == "pan ʔaɗ t͡s"


@pytest.mark.parametrize(("ipa", "language"), [("pa", "ina"), ("pa" * 151, "deu")])
def test_what_powsm_drops(ipa, language):
    with pytest.raises(LabelError):
        powsm_label(ipa, language)
