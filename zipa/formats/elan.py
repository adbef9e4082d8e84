"""Writing ELAN's EAF. Tiers are added to a file's XML tree, so all else in it stays as it is."""

import itertools
import mimetypes
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from zipa.escaping import as_utf8
from zipa.files import relative_path
from zipa.formats.tiers import Interval, unused_name

_SCHEMA = {
    "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def empty(media: Path | None, folder: Path | None = None) -> bytes:
    """It is dated as the recording is, so that the same command writes the same file.

    Given the `folder` that it will be in, ELAN still finds the recording after both have moved.
    """
    modified = int(media.stat().st_mtime) if media and media.exists() else 0
    date = datetime.fromtimestamp(max(modified, 0), UTC).isoformat()
    root = Element("ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="zipa", DATE=date, FORMAT="3.0", VERSION="3.0")
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if media:
        SubElement(header, "MEDIA_DESCRIPTOR", _link(media, folder))
    SubElement(root, "TIME_ORDER")
    ElementTree.indent(root, "    ")
    return ElementTree.tostring(root)


def with_tiers(data: bytes, tiers: Mapping[str, Sequence[Interval]]) -> str:
    root = ElementTree.fromstring(data, ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True)))
    (order,) = root.iter("TIME_ORDER")
    counters = root.findall("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']")
    slots, annotations = (
        _fresh_numbers([*_values(root, "TIME_SLOT_ID")]),
        _fresh_numbers([*_values(root, "ANNOTATION_ID"), *(counter.text or "" for counter in counters)]),
    )
    kind, taken = unused_name("zipa", set(_values(root, "LINGUISTIC_TYPE_ID"))), set(_values(root, "TIER_ID"))

    def slot(seconds: float) -> str:
        name = f"ts{next(slots)}"
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(round(seconds * 1000)))
        return name

    for name, intervals in tiers.items():
        tier = Element("TIER", LINGUISTIC_TYPE_REF=kind, TIER_ID=unused_name(_as_xml(name), taken))
        for start, end, label in intervals:
            ids = {"ANNOTATION_ID": f"a{next(annotations)}", "TIME_SLOT_REF1": slot(start), "TIME_SLOT_REF2": slot(end)}
            aligned = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", ids)
            SubElement(aligned, "ANNOTATION_VALUE").text = _as_xml(label)
        _insert(root, tier, ("TIME_ORDER", "TIER"))
    added = Element("LINGUISTIC_TYPE", GRAPHIC_REFERENCES="false", LINGUISTIC_TYPE_ID=kind, TIME_ALIGNABLE="true")
    _insert(root, added, ("TIER", "LINGUISTIC_TYPE"))
    ElementTree.indent(order, "    ", 1)
    for counter in counters:
        counter.text = str(next(annotations) - 1)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _link(media: Path, folder: Path | None) -> dict[str, str]:
    # ELAN draws a waveform for this name of WAV's type. Systems know it by several.
    kind = "audio/x-wav" if media.suffix.lower() == ".wav" else mimetypes.guess_type("a" + media.suffix)[0]
    link = {"MEDIA_URL": media.resolve().as_uri(), "MIME_TYPE": kind or "audio/*"}
    if folder and not Path(relative := relative_path(media.resolve(), folder.resolve())).is_absolute():
        link["RELATIVE_MEDIA_URL"] = _as_xml(relative if relative.startswith("../") else f"./{relative}")
    return link


def _as_xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", as_utf8(text))


def _values(root: Element, attribute: str) -> Iterator[str]:
    return (element.attrib[attribute] for element in root.iterfind(f".//*[@{attribute}]"))


def _fresh_numbers(names: list[str]) -> Iterator[int]:
    return itertools.count(1 + max(map(int, re.findall(r"\d+", " ".join(names))), default=0))


def _insert(root: Element, element: Element, after: tuple[str, ...]) -> None:
    """The schema fixes the order of the kinds of element."""
    place = max(i for i, child in enumerate(root) if child.tag in after)
    ElementTree.indent(element, "    ", 1)
    element.tail, root[place].tail = root[place].tail, "\n    "
    root.insert(place + 1, element)
