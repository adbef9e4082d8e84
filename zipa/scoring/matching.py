"""Pairing the paths that `zipa transcribe` prints with the ids of references."""

from collections import defaultdict
from collections.abc import Iterable, Mapping


def under_reference_ids(hypotheses: Mapping[str, str], references: Mapping[str, str]) -> Mapping[str, str]:
    """`rec/u1.wav` takes the id `rec/u1`, `u1.wav` or `u1`, or the other way round, if no other name could."""
    unmatched = [name for name in hypotheses if name not in references]
    if not unmatched:
        return hypotheses
    missing = {name for name in references if name not in hypotheses}
    pairs = _unique_pairs(unmatched, missing)
    backwards = _unique_pairs(missing.difference(pairs.values()), set(unmatched).difference(pairs))
    pairs |= {name: reference for reference, name in backwards.items()}
    return {pairs.get(name, name): text for name, text in hypotheses.items()}


def _unique_pairs(paths: Iterable[str], ids: set[str]) -> dict[str, str]:
    claims = defaultdict(list)
    for path in paths:
        parts = path.replace("\\", "/").split("/")
        tails = ("/".join(parts[i:]) for i in range(len(parts)))
        forms = (form for tail in tails for form in (tail, tail.rpartition(".")[0]))
        if found := next((form for form in forms if form in ids), None):
            claims[found].append(path)
    return {own[0]: name for name, own in claims.items() if len(own) == 1}
