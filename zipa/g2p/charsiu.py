"""CharsiuG2P's model."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from zipa.errors import ZipaError
from zipa.g2p.method import Pronunciation, require_package
from zipa.g2p.words import UNSPACED
from zipa.ipa.languages import language_code

CHARSIU_MODEL = "charsiu/g2p_multilingual_byT5_small_100"
# Where a language has several tags, the first is its default.
TAGS = """
ady afr amh ang ara arg arm-e arm-w aze bak bel bos bul bur cat cze dan dut egy eng-us eng-uk enm epo est eus fas fin
fra fra-qu geo ger gle glg grc gre hbs-latn hbs-cyrl hin hun ice ido ina ind isl ita jpn kaz khm kor kur lat-clas
lat-eccl lit ltz mac mlt mri msa nan nob ori pap pol por-bz por-po ron rus san slk slo slv sme snd spa spa-latin spa-me
sqi srp swa swe syc tam tat tgl tha tts tuk tur uig ukr urd uzb vie-n vie-c vie-s wel-nw wel-sw yue zho-s zho-t
""".split()


def charsiu_tag(language: str) -> str | None:
    return next((tag for tag in TAGS if language_code(tag) == language), None)


class Charsiu:
    """CharsiuG2P's ByT5 model (Zhu et al. 2022), which reads and writes bytes."""

    _BATCH, _FIRST_BYTE, _MOST_BYTES, _LONGEST_UNSPACED = 256, 3, 128, 12

    def __init__(self, tag: str, model: str = CHARSIU_MODEL) -> None:
        require_package("transformers")
        self._tag, self._source = tag, model
        self.name = f"charsiu:{tag}@{model}"

    def __call__(self, words: Sequence[str]) -> dict[str, Pronunciation]:
        import torch

        # It was trained on single words, so it would garble a whole clause.
        words = sorted((w for w in words if len(w) <= self._LONGEST_UNSPACED or not UNSPACED.search(w)), key=len)
        found = {}
        for start in range(0, len(words), self._BATCH):
            batch, model = words[start : start + self._BATCH], _byt5(self._source)
            rows = [torch.tensor(list(f"<{self._tag}>: {word.lower()}".encode())) + self._FIRST_BYTE for word in batch]
            inputs = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(model.device)
            outputs = model.generate(inputs, attention_mask=inputs > 0, num_beams=1, max_new_tokens=self._MOST_BYTES)
            for word, ids in zip(batch, outputs.tolist(), strict=True):
                written = bytes(i - self._FIRST_BYTE for i in ids if 0 <= i - self._FIRST_BYTE < 256)
                if written and model.config.eos_token_id in ids:
                    found[word] = Pronunciation(written.decode(errors="replace"))
        return found


@cache
def _byt5(source: str) -> Any:
    import torch
    from transformers import T5ForConditionalGeneration

    try:
        model: Any = T5ForConditionalGeneration.from_pretrained(source)
    except (OSError, ValueError):
        raise ZipaError(f"cannot load the G2P model {source}; download it and pass --g2p-model FOLDER") from None
    return model.to("cuda" if torch.cuda.is_available() else "cpu")
