"""Formatting of numbers, text and tables for the terminal and for Markdown."""

import json
import re
import string
from collections.abc import Callable, Sequence
from typing import Any

# Controls that JSON may leave unescaped: DEL, C1, line separators and bidirectional overrides.
_NON_C0_CONTROLS = "\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_NON_C0_CONTROL = re.compile(f"[{_NON_C0_CONTROLS}]")
_CONTROLS = re.compile(f"[\0-\x08\x0b-\x1f{_NON_C0_CONTROLS}\ud800-\udfff]")
_JSON_ESCAPE = re.compile(r"\\\\|\\u([0-9a-f]{4})")  # an escaped backslash starts no escape


def format_cell(value: object) -> str:
    """Format `value` for a table: round a float, and escape unprintable characters in text.

    Floats get 3 significant digits below 1, 5 below 10,000, and no decimals above that.
    """
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) or (isinstance(value, float) and abs(value) >= 1e4):
        return f"{value:,.0f}"
    if isinstance(value, float):
        return f"{value:.5g}" if abs(value) >= 1 else f"{value:.3g}"
    text = "" if value is None else str(value)
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in text
    )


def escape_control_characters(text: str) -> str:
    """Escape the control characters in `text` that a terminal would interpret.

    Tabs and newlines are preserved.
    """
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def format_single_line(text: str) -> str:
    """Return `text` on one line, with every control character as a Python escape."""
    return escape_control_characters(text).replace("\t", r"\t").replace("\n", r"\n")


def format_json(value: object) -> str:
    """Return `value` as one line of JSON that escapes every control character, and no letter."""
    text = json.dumps(value, ensure_ascii=False)
    return _NON_C0_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def unescape_non_c0_controls(text: str) -> str:
    """Undo the escapes that `format_json` adds to those of `json.dumps`."""

    def unescape(match: re.Match[str]) -> str:
        character = chr(int(match[1], 16)) if match[1] else ""
        return character if _NON_C0_CONTROL.match(character) else match[0]

    return _JSON_ESCAPE.sub(unescape, text)


def is_numeric(cells: Sequence[str]) -> bool:
    """Return whether all non-empty `cells` start with a number."""
    return all(re.match(r"[+-]?\d|$", text) for text in cells)


def format_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Format `rows` as aligned plain text. Numeric columns after the first align right."""
    columns = []
    for index, heading in enumerate(headings):
        cells = [format_cell(row[index]) for row in rows]
        width = max(map(len, [heading, *cells]))
        pad = str.rjust if index and is_numeric(cells) else str.ljust
        columns.append([pad(text, width) for text in (heading, *cells)])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def escape_markdown(text: str) -> str:
    """Collapse the whitespace in `text` and escape its inline Markdown syntax."""
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))


def format_markdown_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [
        f"| {' | '.join(escape_markdown(str(cell)) for cell in row)} |" for row in (headings, *rows)
    ]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def format_vocab_size(size: int) -> str:
    return f"{size // 1000}k" if size % 1000 == 0 else str(size)


def format_megabytes(byte_count: float) -> str:
    return f"{byte_count / 1e6:,.0f} MB" if byte_count >= 1e8 else f"{byte_count / 1e6:.3g} MB"


class Phrase:
    """A format string with its field values, so that reports can store the values as data.

    In addition to Python's format specs, `MB` formats a byte count, `k` a vocabulary size and `n`
    any number: Phrase("{size:k} on {text:MB}", size=8000, text=2e6) gives "8k on 2 MB". A
    `template` without `fields` is literal text.
    """

    def __init__(self, template: str, /, **fields: object) -> None:
        self.template = str(template)
        self.fields = fields

    def __str__(self) -> str:
        return _Formatter().format(self.template, **self.fields) if self.fields else self.template


_FORMATTERS_BY_SPEC: dict[str, Callable[[Any], str]] = {
    "MB": format_megabytes,
    "k": format_vocab_size,
    "n": format_cell,
}


class _Formatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec in _FORMATTERS_BY_SPEC:
            return _FORMATTERS_BY_SPEC[format_spec](value)
        return format(value, format_spec)
