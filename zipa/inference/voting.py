"""One transcription from those of several models."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from zipa.formats.timed import Alternative, Phone
from zipa.inference.result import Transcription
from zipa.search.consensus import proposed_changes
from zipa.search.hypothesis import RIVALS

_CONFIDENCE_IN_NOTHING = 0.5


def voted(results: Sequence[Transcription]) -> Transcription:
    """Phone by phone, what most models heard. A tie goes to the more confident."""
    if len(results) == 1:
        return results[0]
    voices = [result.marked() for result in results]
    codes: dict[str, str] = {}
    strings = ["".join(codes.setdefault(phone.ipa, chr(len(codes))) for phone in phones) for phones in voices]
    pivot, changes = proposed_changes(strings)

    chosen, cursors = [], [0] * len(voices)
    for place in range(2 * len(voices[pivot]) + 1):
        if place % 2 or place in changes:
            ballots = []
            for voice, phones in enumerate(voices):
                count = len(changes[place][voice]) if voice in changes.get(place, ()) else place % 2
                ballots.append(phones[cursors[voice] : cursors[voice] + count])
                cursors[voice] += count
            chosen += _winner(ballots)
    text = "".join(phone.ipa for phone in chosen)
    return dataclasses.replace(results[0], text=text, marked=partial(list, chosen), alternatives=())


def _winner(ballots: list[list[Phone]]) -> list[Phone]:
    """Its confidence is the mean over all models, counting 0 for those that heard something else."""
    parties = defaultdict(list)
    for phones in ballots:
        parties[tuple(phone.ipa for phone in phones)].append(phones)

    def support(party: list[list[Phone]]) -> tuple[int, float]:
        confidences = (min((phone.confidence for phone in phones), default=_CONFIDENCE_IN_NOTHING) for phones in party)
        return len(party), sum(confidences) / len(ballots)

    best, *rest = sorted(parties.values(), key=support, reverse=True)
    outvoted = [Alternative(party[0][0].ipa, support(party)[1]) for party in rest if len(party[0]) == 1 == len(best[0])]
    winners = []
    for alike in zip(*best, strict=True):
        doubts = [other for other in alike[0].alternatives if other.ipa not in {loser.ipa for loser in outvoted}]
        middle = sorted(alike, key=lambda phone: phone.start)[(len(alike) - 1) // 2]  # a mean could fall in a pause
        confidence = sum(phone.confidence for phone in alike) / len(ballots)
        winners.append(Phone(middle.ipa, middle.start, middle.end, confidence, tuple([*outvoted, *doubts][:RIVALS])))
    return winners
