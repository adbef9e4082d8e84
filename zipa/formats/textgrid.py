"""Writing Praat's TextGrid. Tiers are appended to a file's text, so nothing that it holds is rewritten."""

import re
from collections.abc import Iterator, Mapping, Sequence

from zipa.errors import LabelError
from zipa.escaping import as_utf8
from zipa.files import decode_text
from zipa.formats.tiers import Interval, unused_name

_HEAD = re.compile(r'"TextGrid"\s+(xmin\s*=\s*)?(\S+)\s+(?:xmax\s*=\s*)?(\S+)\s+[^<]*<exists>\s+(?:size\s*=\s*)?(\d+)')
_TIER_NAME = re.compile(r'"(?:Interval|Text)Tier"\s+(?:name\s*=\s*)?"((?:[^"]|"")*)"')
_SHORTEST_SECONDS = 0.001
"""Praat cannot show a TextGrid of no length."""


def empty(seconds: float) -> bytes:
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0"]
    lines += [f"xmax = {max(seconds, _SHORTEST_SECONDS)!r}", "tiers? <exists>", "size = 0", "item []:"]
    return "\n".join(lines).encode()


def with_tiers(data: bytes, tiers: Mapping[str, Sequence[Interval]]) -> str:
    text = decode_text(data, "the TextGrid")
    if not (head := _HEAD.search(text)):
        raise LabelError("unreadable annotation", "save the TextGrid from Praat as a text file")
    start, end, count = float(head[2]), float(head[3]), int(head[4])
    taken = {name.replace('""', '"') for name in _TIER_NAME.findall(text)}
    fields = []
    for number, (name, intervals) in enumerate(tiers.items(), start=count + 1):
        filled = list(_filled(intervals, start, end))
        fields += [(1, f"item [{number}]:", ""), (2, "class = ", '"IntervalTier"')]
        fields += [(2, "name = ", _quoted(unused_name(name, taken))), (2, "xmin = ", head[2]), (2, "xmax = ", head[3])]
        fields += [(2, "intervals: size = ", str(len(filled)))]
        for i, interval in enumerate(filled, start=1):
            fields += [(2, f"intervals [{i}]:", ""), (3, "xmin = ", repr(interval.start))]
            fields += [(3, "xmax = ", repr(interval.end)), (3, "text = ", _quoted(interval.label))]
    # The short form has only the values.
    lines = [4 * depth * " " + label + value if head[1] else value for depth, label, value in fields]
    before = f"{text[: head.start(4)]}{count + len(tiers)}{text[head.end(4) :]}".rstrip("\r\n")
    return ("\r\n" if "\r\n" in text else "\n").join([before, *filter(None, lines), ""])


def _filled(intervals: Sequence[Interval], start: float, end: float) -> Iterator[Interval]:
    """A tier has to cover the whole file, so a pause is an interval with no text."""
    for interval in intervals:
        left, right = max(interval.start, start), min(interval.end, end)
        if left < right:
            if start < left:
                yield Interval(start, left, "")
            yield Interval(left, right, interval.label)
            start = right
    if start < end:
        yield Interval(start, end, "")


def _quoted(text: str) -> str:
    return '"' + as_utf8(text).replace('"', '""') + '"'
