"""Token lists: the units that a model writes."""

from __future__ import annotations

import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from zipa.errors import LabelError, ZipaError
from zipa.files import digest, read_text, write_text
from zipa.ipa.normalise import FULL, Style, as_label, normalise, segment
from zipa.ipa.symbols import LETTERS, MARKS, TIE, TONES, describe

BLANK = 0
WORD_START = "▁"
_SPECIALS = ("<blk>", "<sos/eos>", "<unk>")
_ZIPA_DIACRITICS = "ʰʲʷʼː˞ˠˤ\u0303\u031a\u0325\u0329\u032a\u0334\u033a"


class TokenList:
    """Symbols by id. Id 0 is the blank."""

    def __init__(self, symbols: Sequence[str]) -> None:
        self.symbols = tuple(symbols)
        self.spellings = tuple(map(_spelling, symbols))
        """Each token in normalised IPA; empty for the blank and other tokens that stand for no sound."""
        # Reversed, so that the lowest id wins where two tokens are spelt alike.
        self._ids = {spelling: i for i, spelling in reversed(list(enumerate(self.spellings))) if spelling}
        written = set("".join(self._ids))
        self.style = Style(ties=TIE in written, tones=not written.isdisjoint(TONES))
        """The distinctions that these tokens can write."""
        self._longest_match = re.compile("|".join([*map(re.escape, sorted(self._ids, key=len, reverse=True)), "."]))

    def __len__(self) -> int:
        return len(self.symbols)

    def encode(self, text: str) -> tuple[list[int], Counter[str]]:
        """Return the ids that spell an IPA transcript, and the changes that this took.

        A mark that has no token is left out and counted. A letter that has none raises `LabelError`.
        ZIPA opens each target with `▁`. That is left out: it stands for no sound, and would take up a frame.
        """
        label = as_label(text, self.style)
        ids = []
        for piece in self._longest_match.findall(label.text.replace(" ", "")):
            if piece in self._ids:
                ids.append(self._ids[piece])
            elif piece in MARKS:
                label.changes[f"no token for {describe(piece)}"] += 1
            else:
                raise LabelError("letter without a token", describe(piece))
        return ids, label.changes

    def covering(self, labels: Iterable[str]) -> TokenList:
        """These tokens, and after them one for each character of the normalised `labels` that they cannot write."""
        pieces = {piece for label in labels for piece in self._longest_match.findall(label.replace(" ", ""))}
        return TokenList([*self.symbols, *sorted(pieces.difference(self._ids))])

    def digest(self) -> str:
        return digest(self.symbols)

    def check_is(self, expected: str, owner: object) -> None:
        """Refuse these tokens unless they have the `expected` digest, if there is one."""
        if expected and self.digest() != expected:
            raise ZipaError(f"{owner} was trained with other tokens, or with these in another order; use its own list")

    def save(self, path: Path) -> None:
        write_text(path, "".join(f"{symbol} {i}\n" for i, symbol in enumerate(self.symbols)))

    @classmethod
    def read(cls, path: Path) -> TokenList:
        """Read a `tokens.txt` (lines of symbol and id), a SentencePiece `.model`, or a `.json` of ids by symbol."""
        if path.suffix == ".model":
            return cls(_pieces(path.read_bytes(), path))
        if path.suffix == ".json":
            try:
                rows = [[symbol, str(i)] for symbol, i in json.loads(read_text(path)).items()]
            except (ValueError, AttributeError):
                raise ZipaError(f"{path}: expected a JSON object of symbols and their ids") from None
        else:
            rows = [line.split() for line in read_text(path).splitlines() if line.strip()]
        for row in rows:
            if len(row) != 2 or not row[1].isdecimal():
                raise ZipaError(f"{path}: expected lines of a symbol and its id, but found '{' '.join(row)[:60]}'")
        # icefall appends #0, #1, ... for its decoding graphs; models have no output for them.
        entries = sorted((int(i), symbol) for symbol, i in rows if not re.fullmatch(r"#\d+", symbol))
        if not entries or [i for i, _ in entries] != list(range(len(entries))):
            raise ZipaError(f"{path}: token ids must count from 0, with none missing or repeated")
        if _spelling(entries[BLANK][1]):
            raise ZipaError(f"{path}: token 0 must be the blank, written <blk>, but it is '{entries[BLANK][1]}'")
        return cls([symbol for _, symbol in entries])


def _spelling(symbol: str) -> str:
    special = symbol.startswith("<") and symbol.endswith(">")
    return "" if special else normalise(symbol.replace(WORD_START, ""), FULL).text


def _pieces(model: bytes, origin: object) -> list[str]:
    import sentencepiece

    try:
        processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    except RuntimeError:
        raise ZipaError(f"{origin} is not a SentencePiece model") from None
    return [processor.id_to_piece(i) for i in range(processor.get_piece_size())]


def zipa_tokens() -> TokenList:
    """ZIPA's 127: every letter and 15 diacritics, in code-point order, with an ASCII `g`."""
    return TokenList([*_SPECIALS, WORD_START, *sorted(LETTERS - {"ɡ"} | {"g", *_ZIPA_DIACRITICS})])


def phone_tokens(labels: Iterable[str]) -> TokenList:
    """One token for each whole phone of these normalised labels."""
    return TokenList([*_SPECIALS, *sorted({phone for label in labels for phone in segment(label)})])


def unigram_tokens(labels: Iterable[str], size: int) -> TokenList:
    """At most `size` SentencePiece units learnt from these normalised labels, among them every single character."""
    model = train_sentencepiece(
        (label.replace(" ", "") for label in labels),
        size,
        character_coverage=1.0,
        normalization_rule_name="identity",  # the default would turn ʰ into h
        split_by_unicode_script=False,
        add_dummy_prefix=False,
    )
    return TokenList(_pieces(model, "the trained model"))


def train_sentencepiece(sentences: Iterable[str], size: int, **options: Any) -> bytes:
    """A model of at most `size` units, of which the first is the blank."""
    import sentencepiece

    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            max_sentence_length=1 << 16,
            user_defined_symbols=list(_SPECIALS[:2]),
            unk_id=2,
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
            **options,
        )
    except RuntimeError as error:
        raise ZipaError(f"cannot learn {size} tokens from these labels: {str(error).rpartition('] ')[2]}") from None
    return model.getvalue()
