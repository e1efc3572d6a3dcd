"""Reading and writing `verdicts.json` and `baseline.json`."""

import json
from pathlib import Path
from typing import Any, NoReturn

lazy from pydantic import ValidationError

from tokclaims.errors import InputError
from tokclaims.formatting import format_json
from tokclaims.verdicts.evidence import to_json_scalar
lazy from tokclaims.verdicts import schema

JsonObject = dict[str, Any]

REPORT_FILE_NAME = "verdicts.json"
BASELINE_FILE_NAME = "baseline.json"
REPORT_FORMAT = 2  # format 1 also has `rests_on` and `absent` in each claim


def read_report(path: Path) -> JsonObject:
    """Read and validate the `verdicts.json` at `path`. Raise `InputError` if that fails."""
    return _read_document(Path(path), "Report", "Run the whole suite to write it again.")


def read_baseline(path: Path) -> JsonObject:
    """Read and validate the `baseline.json` at `path`. Raise `InputError` if that fails."""
    hint = "Restore it from version control, or run the whole suite with --accept."
    return _read_document(path, "Baseline", hint)


def _read_document(path: Path, model_name: str, hint: str) -> JsonObject:
    try:
        document = json.loads(path.read_bytes(), parse_constant=_reject_constant)
        format_json(document).encode()  # an escaped lone surrogate parses, but could not be printed
        getattr(schema, model_name).model_validate(document)
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except json.JSONDecodeError as error:
        problem = f"is not JSON: line {error.lineno}, column {error.colno}: {error.msg}"
    except ValidationError as error:
        first_error = error.errors()[0]
        location = "".join(
            f"[{key}]" if isinstance(key, int) else f".{key}" for key in first_error["loc"]
        )
        message = (
            "expected an object" if first_error["type"] == "model_type" else first_error["msg"]
        )
        location = location[1:] or "top level"
        problem = f"is not a {model_name.lower()} that can be read: {location}: {message}"
    except (ValueError, RecursionError) as error:
        problem = f"is not JSON: {error}"
    else:
        return document
    raise InputError(f"{path} {problem}. {hint}")


def _reject_constant(constant: str) -> NoReturn:
    raise ValueError(f"it holds {constant}, which is not a finite number")


def encode_json(document: JsonObject) -> bytes:
    """Encode `document` with one check, snapshot or table row a line, for readable diffs."""
    text = json.dumps(document, allow_nan=False, default=to_json_scalar)
    # A lone surrogate, as in an undecodable file name, becomes a question mark.
    return (_format_nested(json.loads(text)) + "\n").encode("utf-8", "replace")


def _format_nested(value: Any, indent: str = "") -> str:
    """Format `value` as JSON. Below two levels, only containers of rows span several lines."""
    inner_indent = indent + "  "
    if not (value and isinstance(value, dict | list) and (len(indent) < 4 or _has_rows(value))):
        return format_json(value)
    if isinstance(value, list):
        return (
            "[\n"
            + ",\n".join(inner_indent + _format_nested(item, inner_indent) for item in value)
            + f"\n{indent}]"
        )
    lines = [
        f"{inner_indent}{format_json(key)}: {_format_nested(item, inner_indent)}"
        for key, item in value.items()
    ]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _has_rows(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_has_rows, value.values()))
    return isinstance(value, list) and any(isinstance(item, dict | list) for item in value)
