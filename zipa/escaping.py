"""Making text of file names, which can hold line ends, control characters and bytes that are not UTF-8."""

import json
import re

_SURROGATE = re.compile("[\ud800-\udfff]")
"""Python reads a byte that is not UTF-8 as one of these. They cannot be encoded."""
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]")
_LINE_END_LEFT_BY_JSON = re.compile("[\x85\u2028\u2029]")
_BYTES = range(0xDC80, 0xDD00)


def as_utf8(text: str) -> str:
    r"""With a byte that is not UTF-8 spelt out, as in `caf\xe9`."""
    return text if text.isascii() else _SURROGATE.sub(_spelt_out, text)


def with_bytes(text: str) -> str:
    """The reverse of `as_utf8`."""
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda match: chr(0xDC00 + int(match[1], 16)), text)


def one_line(text: str) -> str:
    r"""The same, and with tabs, line ends and other control characters as `\t`, `\n`, `\x1b` and so on."""
    return _UNPRINTABLE.sub(_spelt_out, text)


def json_text(value: object, indent: int | None = None) -> str:
    """JSON whose strings are `as_utf8`. Without an `indent` it is one line."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    text = _SURROGATE.sub(lambda match: "\\" + _spelt_out(match), text)
    return _LINE_END_LEFT_BY_JSON.sub(lambda match: json.dumps(match[0])[1:-1], text) + "\n"


def _spelt_out(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code & 0xFF:02x}" if code in _BYTES else ascii(match[0])[1:-1]
