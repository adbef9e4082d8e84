import itertools
import re
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from zipa.errors import ZipaError
from zipa.ipa.tokens import TokenList, zipa_tokens
from zipa.models.transducer import NOTHING, Transducer, TransducerConfig
from zipa.search import ctc, transducer
from zipa.search.inventory import BARRED, inventory_automaton, read_inventory
from zipa.search.options import DecodeOptions
from zipa.search.searcher import Searcher

TOKENS = TokenList(["<blk>", "t", "k", "ʰ"])
INVENTORIES = {".*": None, "(tʰ|k)*": ("tʰ", "k")}
SEARCHES = [("ctc", "greedy"), ("ctc", "beam"), ("transducer", "greedy"), ("transducer", "beam"), ("joint", "beam")]
WIDTH = 8


class NumpyHead:
    """A random transducer whose choices depend much on their context."""

    def __init__(self, seed, context=2):
        torch.manual_seed(seed)
        self.context, self.predicted = context, []
        self.module = Transducer(TransducerConfig(8, WIDTH, context), 8, len(TOKENS)).eval().requires_grad_(False)
        self.module.output.weight *= 4
        self.module.output.bias[0] += 1
        self.module.from_decoder.weight *= 10

    def predict(self, contexts):
        self.predicted += map(tuple, contexts.tolist())
        return self.module.predict(torch.from_numpy(contexts)).numpy()

    def join(self, from_encoder, from_decoder):
        return self.module.join(torch.from_numpy(from_encoder), torch.from_numpy(from_decoder)).numpy()

    def log_probs(self, frame, ids):
        state = self.module.from_decoder(self.module.decode_labels(torch.tensor([ids], dtype=torch.long))[0, -1])
        return self.module.join(torch.from_numpy(frame), state).log_softmax(-1).numpy()


class DislikesK:
    share = 0.25

    def losses(self, frames, labels):
        assert frames.shape[1] == WIDTH
        return np.array([frames.sum() + 3 * np.count_nonzero(label == 2) for label in labels])


def spelt(ids):
    return "".join(TOKENS.spellings[i] for i in ids)


def output_of(head, seed, frames):
    generator = torch.manual_seed(seed)
    log_probs = torch.randn(frames, len(TOKENS), generator=generator).mul(2).log_softmax(-1).numpy()
    encoded = torch.randn(frames, WIDTH, generator=generator).numpy()
    return {"ctc": log_probs, "transducer": encoded, "joint": np.hstack([log_probs, encoded])}[head]


def searcher(head, *options, **named):
    return Searcher(TOKENS, DecodeOptions(*options, **named), head, NumpyHead(0), DislikesK())


def all_alignments(head, output):
    """The tokens, the log probability and the number of blanks of each."""
    model = NumpyHead(0)
    for path in itertools.product(range(len(TOKENS)), repeat=len(output)):
        if head == "ctc":
            ids, arcs = [token for token, _ in itertools.groupby(path) if token], output[range(len(path)), path]
        else:
            ids = [token for token in path if token]
            arcs = [model.log_probs(output[t], ids[: np.count_nonzero(path[:t])])[k] for t, k in enumerate(path)]
        yield spelt(ids), float(sum(arcs)), path.count(0)


def assert_same(found, expected):
    for ours, theirs in zip(itertools.chain(*found), itertools.chain(*expected), strict=True):
        for one, other in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(one, other, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("head", ["ctc", "transducer"])
@pytest.mark.parametrize("pattern", INVENTORIES)
@pytest.mark.parametrize(("seed", "penalty"), [(0, 0), (1, 0), (2, 1.5), (3, -2)])
def test_a_wide_beam_is_exhaustive(seed, penalty, pattern, head):
    outputs = [output_of(head, seed, frames) for frames in (3, 5 if head == "ctc" else 4)]
    found = searcher(head, "beam", 400, penalty, 5, INVENTORIES[pattern]).search(outputs)
    for output, hypotheses in zip(outputs, found, strict=True):
        totals = defaultdict(lambda: np.full(2, -np.inf))
        for text, score, blanks in all_alignments(head, output):
            if re.fullmatch(pattern, text):
                totals[text] = np.logaddexp(totals[text], [score, score - penalty * blanks])
        best = sorted(totals, key=lambda text: -totals[text][1])[:5]
        assert [spelt(h.token_ids) for h in hypotheses] == best
        np.testing.assert_allclose([(h.score, h.search_score) for h in hypotheses], [*map(totals.get, best)], atol=1e-4)


@pytest.mark.parametrize("context", [2, 3])
@pytest.mark.parametrize("penalty", [0, 1, -2])
@pytest.mark.parametrize("lengths", [[300], [1, 40, 9], range(1, 70)])
def test_greedy_transducer_search_takes_the_best_token_at_each_frame(lengths, penalty, context):
    head, outputs = NumpyHead(1, context), [output_of("transducer", n, n) for n in lengths]
    greedy, narrowest_beam = (
        Searcher(TOKENS, DecodeOptions(method, 1, penalty), "transducer", head).search(outputs)
        for method in ("greedy", "beam")
    )
    for output, (found,), (by_beam,) in list(zip(outputs, greedy, narrowest_beam, strict=True))[-6:]:
        ids, frames, confidences, score = [], [], [], 0.0
        for t, frame in enumerate(output):
            scores = head.log_probs(frame, ids) - [penalty, 0, 0, 0]
            score += scores.max()
            if token := scores.argmax():
                ids.append(token)
                frames.append(t)
                confidences.append(np.exp(scores[token]))
        for hypothesis in (found, by_beam):
            assert (hypothesis.token_ids.tolist(), hypothesis.first_frames.tolist()) == (ids, frames)
            assert hypothesis.confidences == pytest.approx(confidences, abs=1e-5)
            assert hypothesis.search_score == pytest.approx(score, abs=1e-3)


@pytest.mark.parametrize(("head", "method"), SEARCHES)
def test_the_same_tokens_get_the_same_score_whatever_the_penalty(head, method):
    outputs, scores = [output_of(head, seed, 12) for seed in range(12)], defaultdict(list)
    for penalty in (-1, -0.5, 0, 0.001, 0.5, 1, 2, 2.5):
        found = searcher(head, method, 3, penalty, 1 if method == "greedy" else 3).search(outputs)
        for chunk, hypotheses in enumerate(found):
            assert hypotheses == sorted(hypotheses, key=lambda h: -h.search_score)
            for hypothesis in hypotheses:
                scores[chunk, spelt(hypothesis.token_ids)].append(hypothesis.score)
    assert sum(len(own) > 1 for own in scores.values()) > len(outputs)
    assert all(np.ptp(own) < 1e-3 for own in scores.values())


@pytest.mark.parametrize("head", ["ctc", "transducer"])
def test_tokens_that_only_a_penalty_finds_are_scored_by_their_best_alignment(head):
    output = output_of(head, 1, 4)
    (plain,), (biased,) = (searcher(head, blank_penalty=penalty).search([output])[0] for penalty in (0, -4))
    assert spelt(plain.token_ids) != spelt(biased.token_ids)
    best = max(score for text, score, _ in all_alignments(head, output) if text == spelt(biased.token_ids))
    assert biased.score == pytest.approx(best, abs=1e-4)


def test_a_long_sequence_is_scored_as_by_the_ctc_loss():
    log_probs = torch.from_numpy(3 * output_of("ctc", 0, 400)).log_softmax(1)
    found = ctc.greedy_search(log_probs.numpy(), 1.0)
    label = torch.from_numpy(found.token_ids)
    loss = torch.nn.functional.ctc_loss(log_probs, label, (400,), (len(label),), reduction="sum")
    assert ctc.sequence_score(log_probs.numpy(), found, np.logaddexp) == pytest.approx(-loss.item(), abs=1e-3)


def test_a_long_sequence_is_scored_as_by_the_whole_transducer_lattice(monkeypatch):
    head, frames = transducer.CachedHead(NumpyHead(0)), 3 * output_of("transducer", 0, 200)
    (found,) = transducer.greedy_search(head, [frames])
    assert len(found.token_ids) > 50
    in_band = transducer.sequence_score(head, frames, found, np.logaddexp)
    monkeypatch.setattr(transducer, "_REACH_TOKENS", 200)
    assert (
        found.score < in_band == pytest.approx(transducer.sequence_score(head, frames, found, np.logaddexp), abs=0.05)
    )


@pytest.mark.parametrize("penalty", [0, 1])
def test_joint_search_mixes_the_decoder_into_the_whole_beam(penalty):
    winners = []
    for seed in range(12):
        output = output_of("joint", seed, 9)
        log_probs, frames = np.hsplit(output, [len(TOKENS)])
        (proposed,) = searcher("ctc", "beam", 20, penalty, 20).search([log_probs])
        losses = DislikesK().losses(frames, [h.token_ids for h in proposed])
        winners.append(best := np.argmax([0.75 * h.search_score for h in proposed] - 0.25 * losses))
        ((found,),) = searcher("joint", "greedy", 20, penalty).search([output])
        assert spelt(found.token_ids) == spelt(proposed[best].token_ids)
        assert found.score == pytest.approx(0.75 * proposed[best].score - 0.25 * losses[best])
    assert max(winners) > 0


@pytest.mark.parametrize(("head", "method"), SEARCHES)
def test_results_do_not_depend_on_other_chunks_or_threads(head, method, monkeypatch):
    outputs = [output_of(head, n, n) for n in (30, 1, 17, 30, 2, 55, 9, 4, 21, 13)]
    options = {"method": method, "nbest": 1 if method == "greedy" else 3}
    alone = [searcher(head, **options).search([output])[0] for output in outputs]
    monkeypatch.setattr(transducer, "_ROWS_AT_ONCE", 16)
    monkeypatch.setattr(transducer, "_MOST_CACHED", 3)
    shared = searcher(head, **options)
    with ThreadPoolExecutor(4) as threads:
        for together in threads.map(shared.search, [outputs] * 4):
            assert_same(together, alone)
    assert shared.search([]) == []


@pytest.mark.parametrize("method", ["greedy", "beam"])
def test_the_decoder_runs_once_for_each_context(method):
    head = NumpyHead(0)
    reused = Searcher(TOKENS, DecodeOptions(method), "transducer", head)
    for seed in range(3):
        reused.search([output_of("transducer", seed, 40)] * 2)
    assert head.predicted[0] == (NOTHING, 0)
    assert len(head.predicted) == len(set(head.predicted))


@pytest.mark.parametrize("head", ["ctc", "transducer", "joint"])
@pytest.mark.parametrize("method", ["greedy", "beam"])
def test_the_narrowest_search_still_ends_on_whole_phones(method, head):
    outputs = [output_of(head, seed, 30) for seed in range(8)]
    texts = [spelt(h.token_ids) for (h,) in searcher(head, method, 1, inventory=("tʰ", "k")).search(outputs)]
    assert any("tʰ" in text for text in texts)
    assert all(re.fullmatch("(tʰ|k)*", text) for text in texts)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(("head", "method"), SEARCHES)
@pytest.mark.parametrize("inventory", INVENTORIES.values())
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_model_that_has_diverged_still_gets_a_hypothesis(value, inventory, head, method):
    output = output_of(head, 0, 20)
    output[7:11] = value
    ((found,),) = searcher(head, method, inventory=inventory).search([output])
    assert found.first_frames[0] < 7


@pytest.mark.parametrize("method", ["greedy", "beam"])
def test_times_and_confidences(method):
    path, peaks = [0, 1, 1, 0, 1, 2], [0.9, 0.6, 0.8, 0.9, 0.7, 0.9]
    log_probs = np.log([np.where(np.arange(4) == t, p, (1 - p) / 3) for t, p in zip(path, peaks, strict=True)])
    ((found,),) = searcher("ctc", method).search([log_probs])
    assert [column.tolist() for column in found[:3]] == [[1, 1, 2], [1, 4, 5], [2, 4, 5]]
    assert found.confidences == pytest.approx([0.8, 0.7, 0.9])
    assert found.top_ids[:, 0].tolist() == [1, 1, 2]
    assert found.top_probabilities[1] == pytest.approx([0.7, 0.1, 0.1, 0.1])
    assert len(searcher("ctc", method, blank_penalty=-9).search([log_probs])[0][0].token_ids) == 0


def test_greedy_searches_import_neither_torch_nor_numba():
    program = """
import sys, types, numpy as np
from zipa.ipa.tokens import TokenList
from zipa.search import options, searcher, stitching
model = types.SimpleNamespace(context=2, predict=np.cos, join=np.add)
for head in ("ctc", "transducer"):
    search = searcher.Searcher(TokenList(["<blk>", "a"]), options.DecodeOptions(blank_penalty=9), head, model).search
    assert len(search([-np.eye(2)[::-1]])[0][0].token_ids)
assert not {"torch", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "bean"}, "method.*beam"),
        ({"beam_size": 0}, "from 1 to 4096"),
        ({"method": "beam", "nbest": 5000}, "from 1 to 4096"),
        ({"nbest": 2}, "default search gives one result"),
        ({"method": "mbr", "nbest": 2}, "mbr search gives one result"),
        ({"method": "mbr", "head": "joint"}, "only with the ctc head"),
        ({"blank_penalty": np.nan}, "finite"),
        ({"head": "rnnt"}, "head.*rnnt"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ZipaError, match=message):
        DecodeOptions(**options)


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
