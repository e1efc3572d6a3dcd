"""Text extraction from chat messages, in the schemas of the common APIs and fine-tuning tools."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tokclaims.data.readers.corpus_file import BadRecord

_CONTENT_KEYS = ("content", "value", "text")
# In reading order. Each holds a string, or nested parts that have the same keys.
_TEXT_KEYS = (
    *("reasoning_content", "reasoning", "reasoning_details", "thinking", "thought", "summary"),
    *(*_CONTENT_KEYS, "parts", "refusal", "output"),
)
_TOOL_CALL_KEYS = ("tool_calls", "function_call", "functionCall", "function", "functionResponse")
_ARGUMENT_KEYS = ("arguments", "args", "input", "response")
_READ_KEYS = (*_TEXT_KEYS, *_TOOL_CALL_KEYS, *_ARGUMENT_KEYS)
_METADATA_KEYS = frozenset((
    *("role", "from", "type", "name", "speaker", "author", "id", "model", "signature"),
    *("metadata", "header", "language", "country", "state", "timestamp", "annotations"),
    *("image", "image_url", "audio", "input_audio", "video", "file", "source", "url", "path"),
    *("inline_data", "inlineData", "file_data", "fileData", "data", "tools", "functions"),
))  # fmt: skip
_KNOWN_KEYS = _METADATA_KEYS.union(_READ_KEYS)
# Two words, or a character outside ASCII. Identifiers, hashes and timestamps have neither.
_NATURAL_LANGUAGE = re.compile(r"[A-Za-z][,.:;!?]?\s+[A-Za-z]|[^\x00-\x7f]")


def is_message(value: object) -> bool:
    return isinstance(value, dict) and (
        "role" in value or ("from" in value and any(key in value for key in _CONTENT_KEYS))
    )


def extract_texts(value: object, column: str) -> list[str]:
    """Return the text in a string, a message, a message part, or a list of those.

    `column` is the dotted path of `value`, for error messages. Raise `BadRecord` if `value` has
    another type, or holds text under an unknown key.
    """
    if isinstance(value, str):
        return [value]
    if isinstance(value, list):
        return [text for item in value for text in extract_texts(item, column)]
    if isinstance(value, dict):
        return _extract_message_texts(value, column)
    if value is None:
        return []
    raise BadRecord(
        "the text is not a string or a list of messages. Name another column with "
        '--text-column, or write one object a document, such as {"text": "A document."}.'
    )


def _extract_message_texts(message: dict[str, Any], column: str) -> list[str]:
    content = message.get("content")
    if len(message) == 2 and isinstance(content, str) and "role" in message:
        return [content]
    _reject_unknown_text(message, column)
    texts: list[str] = []
    for key in filter(message.__contains__, _READ_KEYS):
        value = message[key]
        if key in _ARGUMENT_KEYS:
            key_texts = list(_iter_strings(_decode_json(value)))
        elif key in _TOOL_CALL_KEYS:
            key_texts = extract_texts(_decode_json(value), f"{column}.{key}")
        elif key in _CONTENT_KEYS or isinstance(value, str | list | dict):
            key_texts = extract_texts(value, f"{column}.{key}")
        else:  # a flag, such as Gemini's "thought": true
            continue
        # Servers repeat a text under two keys, such as "reasoning" and "reasoning_content".
        texts += [text for text in key_texts if text not in texts]
    return texts


def _reject_unknown_text(message: dict[str, Any], column: str) -> None:
    if message.keys() <= _KNOWN_KEYS:
        return
    read_keys = [key for key in message if key in _READ_KEYS]
    unknown_keys = [
        key
        for key, value in message.items()
        if key not in _KNOWN_KEYS
        and any(not read_keys or _NATURAL_LANGUAGE.search(text) for text in _iter_strings(value))
    ]
    if unknown_keys:
        options = " ".join(f"--text-column {column}.{key}" for key in read_keys + unknown_keys)
        raise BadRecord(
            f"a message has text under the unknown key {unknown_keys[0]!r:.80}. Name each key "
            f"that holds text, as in {options:.300}."
        )


def _decode_json(value: object) -> object:
    """Decode tool calls and their arguments, which OpenAI's schema stores as a JSON string."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(value)
    return value


def _iter_strings(value: object) -> Iterator[str]:
    """Yield the non-empty string values at any depth of `value`, without the keys."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(item)
    elif isinstance(value, str) and value:
        yield value
