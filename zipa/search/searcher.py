"""Running the search that a head and the options call for."""

from collections.abc import Callable, Sequence

import numpy as np

from zipa.ipa.tokens import TokenList
from zipa.search import ctc, transducer
from zipa.search.hypothesis import Hypothesis
from zipa.search.inventory import Automaton, inventory_automaton
from zipa.search.options import DecodeOptions, Head
from zipa.search.rescoring import AttentionDecoder, rescore
from zipa.search.transducer import CachedHead, TransducerHead


class Searcher:
    """From a head's outputs to hypotheses. Several threads may use one at once.

    It remembers the outputs of a transducer's decoder, so it gets faster with use, and must not outlive the weights.
    """

    def __init__(
        self,
        tokens: TokenList,
        options: DecodeOptions,
        head: Head,
        transducer: TransducerHead | None = None,
        decoder: AttentionDecoder | None = None,
    ) -> None:
        if head == "transducer" and transducer is None:
            raise ValueError("a transducer search needs the transducer's head")
        if head == "joint" and decoder is None:
            raise ValueError("a joint search needs the attention decoder")
        self._transducer = CachedHead(transducer) if head == "transducer" and transducer is not None else None
        self._decoder = decoder if head == "joint" else None
        self._token_count = len(tokens)
        self._options = options
        self._is_greedy = options.method in (None, "greedy") and options.inventory is None and head != "joint"
        self._proposals = options.beam_width if head == "joint" else options.nbest
        self._mbr = _mbr_search(tokens, options, head) if options.method == "mbr" else None
        if options.inventory is None or self._mbr is not None:
            self._automaton = Automaton.unlimited(len(tokens))
        else:
            self._automaton = inventory_automaton(options.inventory, tokens)

    def search(self, outputs: Sequence[np.ndarray]) -> list[list[Hypothesis]]:
        """Each chunk's hypotheses, best first.

        Args:
            outputs: For each chunk, (time, width) with at least one frame: CTC's log probabilities, or a transducer's
                projected encoder frames. For `joint`, log probabilities and then encoder frames, side by side.
        """
        if self._mbr is not None:
            return [[self._mbr(log_probs, self._options.blank_penalty)] for log_probs in outputs]
        if self._decoder is None:
            return self._first_pass(outputs)
        found = []
        for output in outputs:
            log_probs, frames = np.hsplit(output, [self._token_count])
            (proposed,) = self._first_pass([log_probs])
            found.append(rescore(self._decoder, frames, proposed)[: self._options.nbest])
        return found

    def _first_pass(self, outputs: Sequence[np.ndarray]) -> list[list[Hypothesis]]:
        found = self._run(outputs, self._options.blank_penalty)
        if not self._options.blank_penalty:
            return found
        unpenalised = self._run(outputs, 0.0)
        return [self._without_penalty(*chunk) for chunk in zip(outputs, found, unpenalised, strict=True)]

    def _run(self, outputs: Sequence[np.ndarray], penalty: float) -> list[list[Hypothesis]]:
        head = self._transducer
        beam = self._automaton, self._options.beam_width, self._proposals, penalty
        if head is not None and self._is_greedy:
            return [[hypothesis] for hypothesis in transducer.greedy_search(head, outputs, penalty)]
        if head is not None:
            return transducer.beam_search(head, outputs, *beam)
        if self._is_greedy:
            return [[ctc.greedy_search(log_probs, penalty)] for log_probs in outputs]
        return [ctc.prefix_beam_search(log_probs, *beam) for log_probs in outputs]

    def _without_penalty(
        self, output: np.ndarray, found: list[Hypothesis], unpenalised: list[Hypothesis]
    ) -> list[Hypothesis]:
        """Give one chunk's hypotheses scores that depend on their tokens alone.

        Adding the penalties back would not do, as a penalty also changes which alignments a search keeps. So tokens
        that the search finds without a penalty get the score that they have there, and others are aligned afresh.
        """
        known = {hypothesis.token_ids.tobytes(): hypothesis.score for hypothesis in unpenalised}
        combine = np.maximum if self._is_greedy else np.logaddexp

        def score(hypothesis: Hypothesis) -> float:
            if (tokens := hypothesis.token_ids.tobytes()) in known:
                return known[tokens]
            if self._transducer is None:
                return ctc.sequence_score(output, hypothesis, combine)
            return transducer.sequence_score(self._transducer, output, hypothesis, combine)

        return [hypothesis._replace(score=score(hypothesis)) for hypothesis in found]


def _mbr_search(tokens: TokenList, options: DecodeOptions, head: Head) -> Callable[[np.ndarray, float], Hypothesis]:
    from zipa.search.mbr import MbrSearch  # greedy search should not have to wait for numba

    if head != "ctc":
        raise ValueError("an MBR search needs the CTC head")
    return MbrSearch(tokens, options.inventory)
