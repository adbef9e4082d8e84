"""Which characters are IPA, and what part each plays."""

VOWELS = "iyɨʉɯuɪʏʊeøɘɵɤoəɛœɜɞʌɔæɐaɶɑɒ"
CONSONANTS = "pbtdʈɖcɟkɡqɢʔmɱnɳɲŋɴʙrʀⱱɾɽɸβfvθðszʃʒʂʐçʝxɣχʁħʕhɦɬɮʋɹɻjɰlɭʎʟʘǀǃǂǁɓɗʄɠʛᶑʍwɥʜʢʡɕʑɺɧ"
LETTERS = frozenset(VOWELS + CONSONANTS)
CAN_BE_EJECTIVE = "ptʈckqɸfθsʃʂɕçxχɬ"
PRENASALS = "ᵐⁿᵑ"
CAN_BE_PRENASALISED = "pbtdʈɖcɟkɡqɢɓɗʄɠɸβfvθðszʃʒʂʐɕʑxɣrʙʘǀǃǂǁ"
"""One of the `PRENASALS` directly before one of these letters belongs to it. Elsewhere it is a nasal release."""

COMBINING_DIACRITICS = (
    "\u0334"  # through the letter: velarised or pharyngealised
    "\u032a\u033a\u033b\u033c\u031f\u0320\u031d\u031e\u0318\u0319\u0339\u031c"  # below: place and tongue position
    "\u0325\u032c\u0324\u0330\u0348\u0349\u0347\u0353\u0329\u032f"  # below: voice, strength, syllabicity
    "\u0308\u033d\u0303\u0306"  # above: centralised, nasal, extra short
    "\u031a"  # no audible release
)
MODIFIERS = "˞ⁿᵐᵑˡᶿˣˢᵊʲᶣʷˠˤˀʼʰʱˑː"
DIACRITICS = COMBINING_DIACRITICS + MODIFIERS
"""In the order in which a normalised phone writes them."""

TIE = "\u0361"
TIES = TIE + "\u035c"
"""The normal one, and the one below."""
TONE_ACCENTS = "\u030b\u0301\u0304\u0300\u030f\u030c\u0302\u1dc4\u1dc5\u1dc6\u1dc7\u1dc8\u1dc9"
TONE_LETTERS = "˥˦˧˨˩ꜛꜜ"
TONES = TONE_ACCENTS + TONE_LETTERS
STRESS = "ˈˌ"
BOUNDARIES = ".|‖‿↗↘/[]"

MARKS = DIACRITICS + TIE + TONES
"""All that may follow the letter in a normalised phone."""


def describe(character: str) -> str:
    """Name a character so that it can be found even if it is invisible or looks like another."""
    return f"U+{ord(character):04X}" + (f" '{character}'" if character.isprintable() else "")
