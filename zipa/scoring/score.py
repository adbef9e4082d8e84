"""Phone error rate and feature error, overall and by language."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from zipa.errors import ZipaError, unknown
from zipa.ipa.languages import UNKNOWN
from zipa.ipa.notation import STORED, Notation
from zipa.ipa.symbols import describe
from zipa.scoring import protocols
from zipa.scoring.distance import paired_distances
from zipa.scoring.features import feature_costs, feature_table_name, hamming_costs
from zipa.scoring.reading import scored_phones

PROTOCOLS = ("default", "zipa", "prism")
LONGEST_TRANSCRIPT = 200_000
"""Characters: about four hours of speech. Time grows with the square of a transcript's length."""
GAP = "*"
_COMMONEST = 20
_PAIRS_AT_ONCE = 1024


class Comparison:
    """References and hypotheses, paired by id. A reference with no hypothesis counts as wholly deleted."""

    def __init__(
        self,
        references: Mapping[str, str],
        hypotheses: Mapping[str, str],
        protocol: str = "default",
        keep_tones: bool = False,
        notation: Notation = STORED,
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
        if len(longest := max(texts, key=len)) > LONGEST_TRANSCRIPT:
            name = self.ids[texts.index(longest) % len(self.ids)]
            raise ZipaError(f"'{name}' has {len(longest)} characters, over the limit of {LONGEST_TRANSCRIPT}")
        if protocol == "default":
            self.phones = self._featured = scored_phones(texts, keep_tones, notation)
        else:
            self.phones = self._featured = protocols.panphon_phones(texts, protocol)
            # PanPhon reads ¹ to ⁵ as tones when it measures a distance, but skips them when it counts phones.
            if not self.phones.foreign.keys().isdisjoint(protocols.SUPERSCRIPT_TONES):
                self._featured = protocols.panphon_phones(texts, protocol, superscript_tones=True)

    @cached_property
    def feature_distances(self) -> np.ndarray:
        """PanPhon's `feature_edit_distance`, for each pair."""
        return paired_distances(self._featured, feature_costs(self._featured.vectors))

    def alignments(self) -> Iterator[list[tuple[str, str]]]:
        """For each pair, its (reference, hypothesis) phones, with `GAP` opposite an insertion or deletion."""
        names = self.phones.names
        for reference, hypothesis in zip(*self._strings(range(len(self.ids))), strict=True):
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
            by_language[(languages or {}).get(name, UNKNOWN)].append(row)
        scores = {"protocol": self.protocol, **totals(slice(None))}
        if self.protocol == "prism":
            hamming = paired_distances(self._featured, hamming_costs(self._featured.vectors))
            scores["hamming_fed"] = float(hamming.mean())
        each = {language: totals(rows) for language, rows in sorted(by_language.items())}
        return scores | {
            "feature_table": feature_table_name(),
            "languages": each,
            "mean_of_languages": _means(list(each.values())),
            "confusions": [{"ref": ref, "hyp": hyp, "count": n} for (ref, hyp), n in confusions],
            "rewritten": dict(self.phones.changes.most_common()),
            "unknown_symbols": {describe(character): n for character, n in self._featured.foreign.most_common()},
            "missing_ids": self.missing,
            "unexpected_ids": self.unexpected,
        }

    def _strings(self, rows: range) -> tuple[list[str], list[str]]:
        """The references and the hypotheses of these pairs."""
        half = len(self.ids)
        return (
            self.phones.as_strings(rows.start, rows.stop),
            self.phones.as_strings(half + rows.start, half + rows.stop),
        )

    def _edits(self) -> tuple[np.ndarray, list[tuple[tuple[str, str], int]]]:
        """Substitutions, insertions and deletions for each pair, and the commonest substitutions."""
        rows = range(len(self.ids))
        blocks = [self._edits_of(rows[start : start + _PAIRS_AT_ONCE]) for start in rows[::_PAIRS_AT_ONCE]]
        counts, confusions = map(np.concatenate, zip(*blocks, strict=True))
        names = self.phones.names
        commonest = [(divmod(confusion, len(names)), count) for confusion, count in _commonest(confusions)]
        return counts, [((names[said], names[heard]), count) for (said, heard), count in commonest]

    def _edits_of(self, rows: range) -> tuple[np.ndarray, np.ndarray]:
        """The three counts for each of these pairs, and each substitution as one number."""
        edits = list(map(Levenshtein.editops, *self._strings(rows)))
        # An edit is a kind, a place in the reference and a place in the hypothesis.
        fields: list[Any] = []
        for of_pair in edits:
            fields += itertools.chain.from_iterable(of_pair.as_list())
        is_substitution = np.array(fields[0::3], object) == "replace"
        totals = np.array(list(map(len, edits)))
        row = np.repeat(np.arange(len(rows)), totals)[is_substitution]

        ids = self.phones.ids
        references = self.phones.bounds[rows.start : rows.stop + 1]
        hypotheses = self.phones.bounds[len(self.ids) + rows.start : len(self.ids) + rows.stop + 1]
        said = ids[references[row] + np.fromiter(fields[1::3], int)[is_substitution]]
        heard = ids[hypotheses[row] + np.fromiter(fields[2::3], int)[is_substitution]]

        substitutions = np.bincount(row, minlength=len(rows))
        gaps = totals - substitutions
        surplus = np.diff(hypotheses) - np.diff(references)
        counts = np.column_stack([substitutions, (gaps + surplus) // 2, (gaps - surplus) // 2])
        return counts, said.astype(np.int32) * len(self.phones.names) + heard


def _means(rows: Sequence[Mapping[str, Any]]) -> dict[str, float] | None:
    """Each language counts the same, however many phones it has."""
    scored = [row for row in rows if row["phones"]]
    return {name: float(np.mean([row[name] for row in scored])) for name in ("per", "pfer", "fed")} if scored else None


def _commonest(values: np.ndarray) -> list[tuple[int, int]]:
    """With their counts. Of values that are equally common, the one that appears first comes first."""
    distinct, counts = np.unique(values, return_counts=True)
    least = np.sort(counts)[-_COMMONEST:].min(initial=len(values))
    return Counter(values[np.isin(values, distinct[counts >= least])].tolist()).most_common(_COMMONEST)
