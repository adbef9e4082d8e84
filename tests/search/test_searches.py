import itertools
import re
from collections import defaultdict

import numpy as np
import pytest
import torch

from zipa.errors import ZipaError
from zipa.ipa.tokens import TokenList, zipa_tokens
from zipa.models.transducer import Transducer, TransducerConfig
from zipa.search import ctc, transducer
from zipa.search.inventory import BARRED, Automaton, inventory_automaton, read_inventory

TOKENS = TokenList(["<blk>", "t", "k", "ʰ"])
LIMITS = {".*": Automaton.unlimited(len(TOKENS)), "(tʰ|k)*": inventory_automaton(["tʰ", "k"], TOKENS)}
FRAMES = 5


def spelt(ids):
    return "".join(TOKENS.spellings[i] for i in ids)


def assert_exhaustive(hypotheses, scored_alignments, pattern):
    totals = defaultdict(lambda: -np.inf)
    for ids, score in scored_alignments:
        if re.fullmatch(pattern, spelt(ids)):
            totals[spelt(ids)] = np.logaddexp(totals[spelt(ids)], score)
    best = sorted(totals, key=totals.get, reverse=True)[:5]
    assert [spelt(h.token_ids) for h in hypotheses] == best
    assert [h.score for h in hypotheses] == pytest.approx([totals[text] for text in best], abs=1e-4)


def random_log_probs(seed, frames=FRAMES):
    return torch.randn(frames, len(TOKENS), generator=torch.manual_seed(seed)).mul(2).log_softmax(-1).numpy()


def random_head(seed):
    torch.manual_seed(seed)
    head = Transducer(TransducerConfig(8, 8), 8, len(TOKENS)).eval().requires_grad_(False)
    head.output.weight *= 4
    head.from_decoder.weight *= 10
    return head


@pytest.mark.parametrize("pattern", LIMITS)
@pytest.mark.parametrize(("seed", "penalty"), [(0, 0), (1, 0), (2, 1.5)])
def test_a_wide_ctc_beam_is_exhaustive(seed, penalty, pattern):
    log_probs = random_log_probs(seed)
    alignments = (
        ([t for t, _ in itertools.groupby(path) if t], log_probs[range(FRAMES), path].sum() - penalty * path.count(0))
        for path in itertools.product(range(len(TOKENS)), repeat=FRAMES)
    )
    assert_exhaustive(ctc.prefix_beam_search(log_probs, LIMITS[pattern], 400, 5, penalty), alignments, pattern)


@pytest.mark.parametrize("pattern", LIMITS)
@pytest.mark.parametrize(("seed", "penalty"), [(0, 0), (2, 1.5)])
def test_a_wide_transducer_beam_is_exhaustive_for_each_utterance(seed, penalty, pattern):
    head, frames, lengths = random_head(seed), torch.randn(2, 4, 8), [4, 3]

    def alignments(row):
        for path in itertools.product(range(len(TOKENS)), repeat=lengths[row]):
            ids = [token for token in path if token]
            states = head.from_decoder(head.decode_labels(torch.tensor([ids], dtype=torch.long))[0])
            log_probs = head.join(frames[row, :, None], states).log_softmax(-1)
            arcs = (log_probs[t, np.count_nonzero(path[:t]), token].item() for t, token in enumerate(path))
            yield ids, sum(arcs) - penalty * path.count(0)

    found = transducer.beam_search(head, frames, torch.tensor(lengths), LIMITS[pattern], 128, 5, penalty)
    for row, hypotheses in enumerate(found):
        assert_exhaustive(hypotheses, alignments(row), pattern)


@pytest.mark.parametrize("seed", range(8))
def test_a_narrow_beam_still_ends_on_whole_phones(seed):
    limit = LIMITS["(tʰ|k)*"]
    found = ctc.prefix_beam_search(random_log_probs(seed, 30), limit, 2)
    found += transducer.beam_search(random_head(seed), torch.randn(1, 30, 8), torch.tensor([30]), limit, 2)[0]
    assert len(found) == 2
    assert all(re.fullmatch("(tʰ|k)*", spelt(hypothesis.token_ids)) for hypothesis in found)


def test_times_and_confidences():
    path, peaks = [0, 1, 1, 0, 1, 2], [0.9, 0.6, 0.8, 0.9, 0.7, 0.9]
    log_probs = np.log([np.where(np.arange(4) == t, p, (1 - p) / 3) for t, p in zip(path, peaks, strict=True)])
    for found in (ctc.greedy_search(log_probs), ctc.prefix_beam_search(log_probs, LIMITS[".*"], 4)[0]):
        assert [column.tolist() for column in found[:3]] == [[1, 1, 2], [1, 4, 5], [2, 4, 5]]
        assert found.confidences == pytest.approx([0.8, 0.7, 0.9])
    assert len(ctc.greedy_search(log_probs, blank_penalty=-9).token_ids) == 0


def allows(phones, text):
    tokens, state = zipa_tokens(), 0
    moves, whole = inventory_automaton(phones, tokens)
    for token in tokens.encode(text)[0]:
        if (state := moves[state, token]) == BARRED:
            return False
    return whole[state]


def test_an_inventory_is_of_whole_phones_in_any_spelling():
    phones = ["tʰ", "k", "g", "a:", "ʧ", "\u00e3", "ɚ"]
    assert allows(phones, "tʰkɡaːtʃa\u0303ə˞")
    assert not any(allows(phones, text) for text in ("kʰ", "t", "a", "ʃ", "tʰʃ", "a\u0303ː"))


@pytest.mark.parametrize(
    ("phones", "message"), [(["a", "b̤"], "cannot write.*b̤"), (["A"], "U\\+0041"), ([], "no phones")]
)
def test_a_bad_inventory_is_refused(phones, message):
    with pytest.raises(ZipaError, match=message):
        inventory_automaton(phones, zipa_tokens())


@pytest.mark.parametrize("text", ["tʰ\nk\na\n", "\ufefftʰ, k; a # vowels\r\n", 'My language\n\n"Phoneme"\ntʰ\t\nk\na'])
def test_inventory_files(text, tmp_path):
    (tmp_path / "phones.txt").write_text(text)
    assert read_inventory(tmp_path / "phones.txt") == ["tʰ", "k", "a"]
