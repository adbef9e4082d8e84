"""One transcription from those of several models."""

import dataclasses
from collections.abc import Sequence
from functools import partial

from zipa.formats.timed import Alternative, Phone
from zipa.inference.result import Transcription
from zipa.search.consensus import Candidate, Election
from zipa.search.hypothesis import RIVALS


def voted(results: Sequence[Transcription]) -> Transcription:
    """Phone by phone, what most models heard. A tie goes to the more confident."""
    if len(results) == 1:
        return results[0]
    heard = [result.marked() for result in results]
    codes: dict[str, str] = {}
    election = Election(["".join(codes.setdefault(phone.ipa, chr(len(codes))) for phone in own) for own in heard])
    confidences = [[phone.confidence for phone in own] for own in heard]

    chosen = []
    for place in range(2 * len(heard[election.pivot]) + 1):
        if place % 2 or place in election.changes:
            chosen += _winner(election.candidates(place, confidences), heard)
    text = "".join(phone.ipa for phone in chosen)
    return dataclasses.replace(results[0], text=text, marked=partial(list, chosen), alternatives=())


def _winner(candidates: list[Candidate], heard: list[list[Phone]]) -> list[Phone]:
    """Its confidence is the mean over all models, counting 0 for those that heard something else."""

    def phones_of(candidate: Candidate) -> list[list[Phone]]:
        return [[heard[model][j] for j in positions] for model, positions in candidate.positions.items()]

    best, *rest = candidates
    singles = [other for other in rest if len(other.text) == 1 == len(best.text)]
    outvoted = [Alternative(phones_of(other)[0][0].ipa, other.confidence) for other in singles]
    winners = []
    for alike in zip(*phones_of(best), strict=True):
        doubts = [other for other in alike[0].alternatives if other.ipa not in {loser.ipa for loser in outvoted}]
        middle = sorted(alike, key=lambda phone: phone.start)[(len(alike) - 1) // 2]  # a mean could fall in a pause
        confidence = sum(phone.confidence for phone in alike) / len(heard)
        winners.append(Phone(middle.ipa, middle.start, middle.end, confidence, tuple([*outvoted, *doubts][:RIVALS])))
    return winners
