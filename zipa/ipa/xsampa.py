"""X-SAMPA (Wells 1995)."""

import re

from zipa.errors import LabelError

_TABLE = r"""
A ɑ  B β  C ç  D ð  E ɛ  F ɱ  G ɣ  H ɥ  I ɪ  J ɲ  K ɬ  L ʎ  M ɯ  N ŋ  O ɔ  P ʋ  Q ɒ  R ʁ  S ʃ  T θ  U ʊ  V ʌ  W ʍ
X χ  Y ʏ  Z ʒ  g ɡ  @ ə  { æ  } ʉ  & ɶ  ? ʔ  1 ɨ  2 ø  3 ɜ  4 ɾ  5 ɫ  6 ɐ  7 ɤ  8 ɵ  9 œ
b_< ɓ  d_< ɗ  d`_< ᶑ  g_< ɠ  J\_< ʄ  G\_< ʛ  d` ɖ  l` ɭ  n` ɳ  r` ɽ  s` ʂ  t` ʈ  z` ʐ  r\` ɻ
h\ ɦ  j\ ʝ  l\ ɺ  p\ ɸ  r\ ɹ  s\ ɕ  v\ ʋ  x\ ɧ  z\ ʑ  B\ ʙ  G\ ɢ  H\ ʜ  I\ ɨ  J\ ɟ  K\ ɮ  L\ ʟ  M\ ɰ  N\ ɴ  O\ ʘ
R\ ʀ  U\ ʉ  X\ ħ  @\ ɘ  3\ ɞ  ?\ ʕ  <\ ʢ  >\ ʡ  !\ ǃ  |\ ǀ  |\|\ ǁ  =\ ǂ
: ː  :\ ˑ  " ˈ  % ˌ  . .  ' ʲ  ` ˞  _h ʰ  _j ʲ  _w ʷ  _G ˠ  _?\ ˤ  _> ʼ  _n ⁿ  _l ˡ
~ ◌̃  _~ ◌̃  = ◌̩  _= ◌̩  _" ◌̈  _+ ◌̟  _- ◌̠  _0 ◌̥  _^ ◌̯  _} ◌̚  _A ◌̘  _a ◌̺  _c ◌̜  _d ◌̪  _e ◌̴  _k ◌̰  _m ◌̻
_N ◌̼  _O ◌̹  _o ◌̞  _q ◌̙  _r ◌̝  _t ◌̤  _v ◌̬  _X ◌̆  _x ◌̽  _ ◌͡
_T ◌̋  _H ◌́  _M ◌̄  _L ◌̀  _B ◌̏  _R ◌̌  _F ◌̂
""".replace("◌", "").split()
_IPA = {letter: letter for letter in "abcdefhijklmnopqrstuvwxyz"} | dict(zip(_TABLE[::2], _TABLE[1::2], strict=True))
_LONGEST = re.compile("|".join([*map(re.escape, sorted(_IPA, key=len, reverse=True)), "."]))


def xsampa_to_ipa(phone: str) -> str:
    try:
        return "".join(_IPA[symbol] for symbol in _LONGEST.findall(phone))
    except KeyError:
        raise LabelError("not X-SAMPA", phone) from None
