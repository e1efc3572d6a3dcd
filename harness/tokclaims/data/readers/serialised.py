"""Lists and objects that a table stores as strings: JSON, or the `repr` that pandas writes."""

import ast
import json
import re
import warnings
from contextlib import suppress

import numpy as np
import pyarrow as pa

from tokclaims.data.readers.chats import is_message
from tokclaims.data.readers.corpus_file import BadRecord
from tokclaims.data.readers.lines import get_offsets

CHAT_COLUMNS = ("messages", "conversations")
_STRUCTURED_COLUMNS = (*CHAT_COLUMNS, "translation")
_LITERAL_START = re.compile(r"""\s*(\[\s*[\[\]{"']|\{\s*["'])""")
_CHAT_START = re.compile(r"""\[\s*\{\s*["']|\{\s*["'](messages|conversations)["']""")
_ROLE_KEY = re.compile(r"""["'](role|from)["']\s*:""")
# A string literal or a closing bracket, and the whitespace that NumPy prints instead of a comma.
_ITEM_END = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\]}])(\s+(?=['"{\[]))?""")


def parse_literal(cell: str) -> list[object] | dict[str, object] | None:
    """Return the list or object that `cell` serialises as JSON or a Python literal, or None."""
    if not _LITERAL_START.match(cell):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    source = _ITEM_END.sub(lambda match: match[1] + ("," if match[2] else ""), cell.strip())
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore", category=SyntaxWarning),
    ):
        if isinstance(value := ast.literal_eval(source), list | dict):
            return value
    return None


def decode_cell(cell: str, column: str, is_delimited: bool = False) -> object:
    """Return the structure that `cell` serialises, or `cell` itself if it is a document.

    A chat is decoded in any column. If `is_delimited`, so are a list of strings and the `repr` of
    a dict, because CSV has no other way to store them. Other JSON is a document, as in a corpus of
    source code, unless `column` is named for a chat or a translation.
    """
    if not _LITERAL_START.match(cell):
        return cell
    is_structured = _is_structured_column(column)
    if not (is_structured or is_delimited or (_CHAT_START.match(cell) and _ROLE_KEY.search(cell))):
        return cell
    value: object = parse_literal(cell)
    if isinstance(value, dict):
        value = next((value[key] for key in CHAT_COLUMNS if key in value), value)
    if is_structured and value is None:
        raise BadRecord(
            f"the {column} column holds a list or object as a string, which is cut off or is "
            f"neither JSON nor a Python literal: {cell!r:.60}. Export the table as JSON Lines or "
            "Parquet."
        )
    if is_structured or (is_delimited and isinstance(value, dict) and cell.startswith("{'")):
        return value
    if isinstance(value, list) and value:
        is_string_list = is_delimited and all(isinstance(item, str) for item in value)
        if is_string_list or all(map(is_message, value)):
            return value
    return cell


def has_serialised_cells(cells: pa.Array, column: str) -> bool:
    """Return whether `decode_cell` would decode or reject any of `cells`, a UTF-8 string array."""
    data = cells.buffers()[2]
    if not len(cells) or not data:
        return False
    first_bytes = np.frombuffer(data, np.uint8).take(get_offsets(cells)[:-1], mode="clip")
    is_candidate = first_bytes | 0x20 == ord("{")  # or "["
    if _is_structured_column(column):
        is_candidate |= first_bytes <= ord(" ")
    if not is_candidate.any():
        return False
    candidates = (cells[index].as_py() or "" for index in np.flatnonzero(is_candidate).tolist())
    try:
        return any(decode_cell(cell, column) is not cell for cell in candidates)
    except BadRecord:
        return True


def _is_structured_column(column: str) -> bool:
    return column.rpartition(".")[2].strip().lower() in _STRUCTURED_COLUMNS
