"""Phone error rate and feature error, overall and by language."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from zipa.errors import ZipaError, unknown
from zipa.ipa.symbols import describe
from zipa.scoring import protocols
from zipa.scoring.distance import paired_distances
from zipa.scoring.features import feature_costs, hamming_costs

PROTOCOLS = ("default", "zipa", "prism")
LONGEST_TRANSCRIPT = 200_000
"""Characters: about four hours of speech. Time grows with the square of a transcript's length."""
GAP = "*"
_COMMONEST = 20


class Comparison:
    """References and hypotheses, paired by id. A reference with no hypothesis counts as wholly deleted."""

    def __init__(
        self,
        references: Mapping[str, str],
        hypotheses: Mapping[str, str],
        protocol: str = "default",
        keep_tones: bool = False,
    ) -> None:
        if protocol not in PROTOCOLS:
            raise unknown("protocol", protocol, PROTOCOLS)
        if not references:
            raise ZipaError("there are no references to score against")
        self.protocol = protocol
        self.ids = list(references)
        self.missing = [name for name in references if name not in hypotheses]
        self.unexpected = [name for name in hypotheses if name not in references]
        texts = [*references.values(), *(hypotheses.get(name, "") for name in references)]
        for name, text in zip(2 * self.ids, texts, strict=True):
            if len(text) > LONGEST_TRANSCRIPT:
                raise ZipaError(f"'{name}' has {len(text)} characters, over the limit of {LONGEST_TRANSCRIPT}")
        if protocol == "default":
            self.phones = self._featured = protocols.normalised_phones(texts, keep_tones)
        else:
            texts = [protocols.as_paper_scores(text, protocol) for text in texts]
            self.phones = self._featured = protocols.panphon_phones(texts)
            # PanPhon reads ¹ to ⁵ as tones when it measures a distance, but skips them when it counts phones.
            if not self.phones.foreign.keys().isdisjoint(protocols.SUPERSCRIPT_TONES):
                as_letters = str.maketrans(protocols.SUPERSCRIPT_TONES)
                self._featured = protocols.panphon_phones([text.translate(as_letters) for text in texts])

    @cached_property
    def feature_distances(self) -> np.ndarray:
        """PanPhon's `feature_edit_distance`, for each pair."""
        return paired_distances(self._featured, feature_costs(self._featured.vectors))

    def alignments(self) -> Iterator[list[tuple[str, str]]]:
        """For each pair, its (reference, hypothesis) phones, with `GAP` opposite an insertion or deletion."""
        names = self.phones.names
        for reference, hypothesis in self._pairs():
            alignment = []
            for _, start, end, other_start, other_end in Levenshtein.opcodes(reference, hypothesis).as_list():
                said = [names[ord(phone)] for phone in reference[start:end]]
                heard = [names[ord(phone)] for phone in hypothesis[other_start:other_end]]
                alignment += list(zip(said or [GAP] * len(heard), heard or [GAP] * len(said), strict=True))
            yield alignment

    def scores(self, languages: Mapping[str, str] | None = None) -> dict[str, Any]:
        """The contents of `scores.json`."""
        edits, confusions = self._edits()
        lengths = np.diff(self.phones.bounds)[: len(self.ids)]

        def totals(rows: Sequence[int] | slice) -> dict[str, Any]:
            phones, distances = int(lengths[rows].sum()), self.feature_distances[rows]
            substitutions, insertions, deletions = edits[rows].sum(axis=0).tolist()
            return {
                "utterances": len(distances),
                "phones": phones,
                "per": 100 * (substitutions + insertions + deletions) / phones if phones else None,
                "pfer": 100 * float(distances.sum()) / phones if phones else None,
                "fed": float(distances.mean()),
                "substitutions": substitutions,
                "insertions": insertions,
                "deletions": deletions,
            }

        by_language = defaultdict(list)
        for row, name in enumerate(self.ids if languages else ()):
            by_language[(languages or {}).get(name, "und")].append(row)
        scores = {"protocol": self.protocol, **totals(slice(None))}
        if self.protocol == "prism":
            hamming = paired_distances(self._featured, hamming_costs(self._featured.vectors))
            scores["hamming_fed"] = float(hamming.mean())
        return scores | {
            "languages": {language: totals(rows) for language, rows in sorted(by_language.items())},
            "confusions": [{"ref": ref, "hyp": hyp, "count": n} for (ref, hyp), n in confusions],
            "rewritten": dict(self.phones.changes.most_common()),
            "unknown_symbols": {describe(character): n for character, n in self._featured.foreign.most_common()},
            "missing_ids": self.missing,
            "unexpected_ids": self.unexpected,
        }

    def _pairs(self) -> Iterator[tuple[str, str]]:
        strings = self.phones.as_strings()
        return zip(strings[: len(self.ids)], strings[len(self.ids) :], strict=True)

    def _edits(self) -> tuple[np.ndarray, list[tuple[tuple[str, str], int]]]:
        """Substitutions, insertions and deletions for each pair, and the commonest substitutions."""
        counts = []
        confusions: Counter[str] = Counter()
        for reference, hypothesis in self._pairs():
            edits: list[Any] = Levenshtein.editops(reference, hypothesis).as_list()
            swaps = [reference[i] + hypothesis[j] for kind, i, j in edits if kind == "replace"]
            gaps, surplus = len(edits) - len(swaps), len(hypothesis) - len(reference)
            counts.append((len(swaps), (gaps + surplus) // 2, (gaps - surplus) // 2))
            confusions.update(swaps)
        names = self.phones.names
        commonest = [((names[ord(s[0])], names[ord(s[1])]), n) for s, n in confusions.most_common(_COMMONEST)]
        return np.array(counts), commonest
