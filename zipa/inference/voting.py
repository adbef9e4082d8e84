"""One sequence of phones from those of several models."""

from zipa.formats.timed import Alternative, Phone
from zipa.search.consensus import Candidate, Election
from zipa.search.hypothesis import MOST_ALTERNATIVES


def voted(by_model: list[list[Phone]]) -> list[Phone]:
    """Phone by phone, what most models wrote. A tie goes to the more confident."""
    codes: dict[str, str] = {}
    election = Election(["".join(codes.setdefault(phone.ipa, chr(len(codes))) for phone in own) for own in by_model])
    confidences = [[phone.confidence for phone in own] for own in by_model]

    chosen = []
    for place in range(2 * len(by_model[election.pivot]) + 1):
        if place % 2 or place in election.changes:
            chosen += _winner(election.candidates(place, confidences), by_model)
    return chosen


def _winner(candidates: list[Candidate], by_model: list[list[Phone]]) -> list[Phone]:
    """Its confidence is the mean over all models, counting 0 for those that wrote something else."""

    def phones_of(candidate: Candidate) -> list[list[Phone]]:
        return [[by_model[model][j] for j in positions] for model, positions in candidate.positions.items()]

    best, *rest = candidates
    singles = [other for other in rest if len(other.text) == 1 == len(best.text)]
    outvoted = [Alternative(phones_of(other)[0][0].ipa, other.confidence) for other in singles]
    winners = []
    for alike in zip(*phones_of(best), strict=True):
        doubts = [other for other in alike[0].alternatives if other.ipa not in {loser.ipa for loser in outvoted}]
        middle = sorted(alike, key=lambda phone: phone.start)[(len(alike) - 1) // 2]  # a mean could fall in a pause
        confidence = sum(phone.confidence for phone in alike) / len(by_model)
        winners.append(
            Phone(middle.ipa, middle.start, middle.end, confidence, tuple([*outvoted, *doubts][:MOST_ALTERNATIVES]))
        )
    return winners
