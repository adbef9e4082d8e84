import itertools
import re
from collections import Counter

import numpy as np
import pytest

from zipa.errors import ZipaError
from zipa.ipa.tokens import TokenList, zipa_tokens
from zipa.scoring.score import Comparison
from zipa.search import ctc
from zipa.search.draws import draw_paths, stretches
from zipa.search.mbr import MbrSearch, mbr_token_ids
from zipa.search.nearest import nearest_transcript
from zipa.search.text_paths import TextAligner

ZIPA = zipa_tokens()
SMALL = TokenList(["<blk>", "t", "k", "a", "ʰ"])


def tokens_of(symbols):
    return TokenList(["<blk>", *symbols.split()])


def lattice(tokens, *frames):
    """A frame is a symbol, or probabilities by symbol. The blank has the rest."""
    probabilities = np.full((len(frames), len(tokens)), 1e-7)
    for row, frame in zip(probabilities, frames, strict=True):
        for symbol, probability in ({frame: 1} if isinstance(frame, str) else frame).items():
            row[tokens.symbols.index(symbol)] = probability
        row[0] += max(1 - row.sum(), 0)
    return np.log(probabilities).astype(np.float32)


def random_lattice(seed, frames, tokens, sharpness=2):
    logits = np.random.default_rng(seed).normal(0, sharpness, (frames, len(tokens)))
    logits[:, 0] += 1
    return (logits - np.logaddexp.reduce(logits, 1, keepdims=True)).astype(np.float32)


def spelt(tokens, ids):
    return "".join(tokens.spellings[i] for i in ids)


def decoded(tokens, *frames, **options):
    return spelt(tokens, mbr_token_ids(lattice(tokens, *frames), tokens, **options))


def all_paths(tokens, log_probs):
    """The text and the log probability of each."""
    for path in itertools.product(range(len(tokens)), repeat=len(log_probs)):
        yield spelt(tokens, [token for token, _ in itertools.groupby(path)]), log_probs[range(len(path)), path].sum()


def risks(candidates, weighted):
    """By the scorer's own distance."""
    pairs = {str(i): pair for i, pair in enumerate(itertools.product(candidates, weighted))}
    sides = [{name: pair[side] for name, pair in pairs.items()} for side in (0, 1)]
    return Comparison(*sides, "prism").feature_distances.reshape(len(candidates), -1) @ list(weighted.values())


def strings_of(phones, longest):
    return ["".join(string) for size in range(longest + 1) for string in itertools.product(phones, repeat=size)]


@pytest.mark.parametrize("inventory", [None, ["tʰ", "a"], ["ta", "k"]])
@pytest.mark.parametrize("seed", range(4))
def test_the_risk_is_close_to_the_least_of_all_transcripts(seed, inventory):
    log_probs, posterior = random_lattice(seed, 4, SMALL), Counter()
    for text, score in all_paths(SMALL, log_probs):
        posterior[text] += np.exp(score)
    padded = np.vstack([log_probs, lattice(SMALL, {}, {}, {}, {})])  # room for any transcript
    found = spelt(SMALL, mbr_token_ids(padded, SMALL, inventory=inventory, draws=512))
    candidates = strings_of(inventory or ["t", "k", "a", "tʰ", "kʰ"], 3)
    ours, *others = risks([found, *candidates], posterior)
    assert ours <= min(others) + 0.02
    assert inventory is None or re.fullmatch(f"({'|'.join(inventory)})*", found)


@pytest.mark.parametrize("seed", range(4))
def test_no_single_edit_improves_the_median(seed):
    random, phones = np.random.default_rng(seed), ["p", "s", "n", "a", "i"]
    draws = Counter(tuple(random.choice(phones, random.integers(2, 9)).tolist()) for _ in range(12))
    choices = [*phones[1:], "pa"]
    found = nearest_transcript(draws, choices)
    places = itertools.product(range(len(found) + 1), range(3), ["", *choices])
    edited = ["".join([*found[:start], phone, *found[start + replaced :]]) for start, replaced, phone in places]
    ours, *others = risks(["".join(found), *edited], {"".join(draw): count for draw, count in draws.items()})
    assert ours <= min(others) + 0.02  # the preference for equal phones may be worth this much


def test_the_median_need_not_have_been_drawn():
    assert nearest_transcript(dict.fromkeys(map(tuple, ["dak", "tik", "tap"]), 1), [*"dtaikp"]) == [*"tak"]


def test_a_phone_is_written_if_some_phone_is_likely():
    frames = "a", {"t": 0.3, "d": 0.2, "k": 0.15}, "i"
    assert spelt(ZIPA, ctc.greedy_search(lattice(ZIPA, *frames)).token_ids) == "ai"
    assert decoded(ZIPA, *frames) == "ati"
    assert decoded(ZIPA, "a", {"t": 0.4}, {}, {"t": 0.4}, "i") == "ati"


@pytest.mark.parametrize(
    ("symbols", "said"),
    [
        ("▁ <unk> t ʃ a ʰ ː \u0361 ⁿ d", "▁ t \u0361 ʃ ʰ a ː ▁ ⁿ d a"),
        ("t t͡ʃ ʃ aː a͡ɪ kʰ", "t͡ʃ aː t ʃ a͡ɪ kʰ"),
        ("▁ta t a k ak ʰa ʰ", "▁ta k ʰa t ak"),
        ("ta ki ▁tu", "ta ki ▁tu"),
        ("m a ˥ ˩ a˧", "m a ˥ ˩ m a˧"),
        ("a ? t", "a ? t"),
    ],
)
def test_a_sure_model_keeps_its_tokens_and_times(symbols, said):
    tokens = tokens_of(symbols)
    log_probs = lattice(tokens, *[frame for symbol in said.split() * 12 for frame in (symbol, symbol, {})])
    found, greedy = MbrSearch(tokens)(log_probs), ctc.greedy_search(log_probs)
    for ours, theirs in zip(found, greedy, strict=True):
        np.testing.assert_allclose(ours, theirs)


def test_of_phones_with_the_same_features_the_likelier_wins():
    tokens = tokens_of("a˥ a˩")
    assert decoded(tokens, {"a˥": 0.4, "a˩": 0.6}, {}, {"a˥": 0.6, "a˩": 0.4}) == "a˩a˥"


def test_marks_without_a_letter_are_left_out():
    assert decoded(tokens_of("t ʰ \u0361"), "ʰ", "t", "\u0361") == "t"
    assert decoded(ZIPA, "ː") == decoded(ZIPA, {}) == decoded(ZIPA) == ""


def test_a_phone_outside_the_inventory_becomes_the_nearest_in_its_place():
    found = MbrSearch(ZIPA, ["a", "s", "m", "k"])(lattice(ZIPA, "a", {}, {}, "z", {}, "k", "ʰ", {}, "a"))
    assert spelt(ZIPA, found.token_ids) == "aska"
    assert found.first_frames.tolist() == found.last_frames.tolist() == [0, 3, 5, 8]
    assert found.confidences.round(3).tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize(
    ("symbols", "said"), [("t ʃ a", "t ʃ a"), ("t ʃ a t͡ʃ", "t͡ʃ a"), ("t ʃ a \u0361", "t \u0361 ʃ a")]
)
def test_an_affricate_of_the_inventory_is_spelt_as_the_model_spells_it(symbols, said):
    assert decoded(tokens_of(symbols), *said.split(), inventory=["t", "tʃ", "a"]) == said.replace(" ", "")


def test_a_piece_that_ends_in_a_tie_does_not_join_two_phones_of_the_inventory():
    assert decoded(tokens_of("t t͡ a"), "t͡", {}, "a", inventory=["t", "a"]) == "ta"


def test_an_unwritable_inventory_is_refused():
    with pytest.raises(ZipaError, match="cannot write"):
        MbrSearch(SMALL, ["a", "b"])


def test_phones_that_the_frames_cannot_hold_are_left_out():
    assert decoded(SMALL, "t", "k", "t", inventory=["tʰ"]) == "tʰ"


def test_a_blank_penalty_adds_phones_and_stays_out_of_the_score():
    log_probs, search = lattice(SMALL, "a", {"t": 0.3}, "a", {"k": 0.3}), MbrSearch(SMALL)
    assert [spelt(SMALL, search(log_probs, penalty).token_ids) for penalty in (0, 2)] == ["aa", "atak"]
    assert search(log_probs, 2).score == search(log_probs, 3).score == pytest.approx(2 * np.log(0.3), abs=1e-4)


def test_results_repeat_despite_rounding_errors():
    log_probs = random_lattice(0, 120, ZIPA, sharpness=5)
    rounded = log_probs + np.random.default_rng(1).normal(0, 1e-6, log_probs.shape)
    assert mbr_token_ids(log_probs, ZIPA) == mbr_token_ids(rounded, ZIPA.symbols)
    assert mbr_token_ids(log_probs, ZIPA) == MbrSearch(ZIPA)(log_probs).token_ids.tolist()


def test_scores_that_are_not_numbers_end_the_search():
    assert mbr_token_ids(np.full((3, len(SMALL)), np.nan), SMALL) == []


def test_each_token_is_in_its_share_of_the_draws():
    log_probs = random_lattice(0, 600, SMALL)
    counts = (draw_paths(log_probs, 64)[:, :, None] == np.arange(len(SMALL))).sum(0)
    assert abs(counts - 64 * np.exp(log_probs)).max() < 1.001


def test_stretches_are_short_and_are_cut_at_pauses():
    phones = np.array([0, 1, 1])
    paths = np.tile([*[1, 2] * 10, *[0] * 20], (4, 50))
    found = stretches(paths, phones, np.ones(paths.shape[1], bool))
    assert len(found) == 50 and all(not paths[0, frames.start - 3 : frames.start + 3].any() for frames in found[1:])
    unbroken = stretches(np.tile([1, 2], (4, 500)), phones, np.zeros(1000, bool))
    assert [frame for frames in unbroken for frame in range(1000)[frames]] == list(range(1000))
    assert max(frames.stop - frames.start for frames in unbroken) <= 28


def test_equal_tokens_on_both_sides_of_a_cut_stay_apart():
    path = TextAligner(SMALL).best_path(lattice(SMALL, "a", "a"), "a", previous=3)
    assert path.tolist() == [0, 3]


def test_the_aligner_finds_the_best_path_over_all_spellings():
    tokens = tokens_of("t a ta")
    log_probs, best = random_lattice(0, 4, tokens), {}
    for text, score in all_paths(tokens, log_probs):
        best[text] = max(score, best.get(text, -np.inf))
    for text in strings_of("ta", 5):
        path = TextAligner(tokens).best_path(log_probs, text)
        assert (None if path is None else log_probs[range(4), path].sum()) == pytest.approx(best.get(text))
