"""Several text columns, nested columns, chats, and structures stored as strings."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.data.files import encode_csv, encode_jsonl, encode_parquet
from tokclaims.errors import InputError

TABLE_NAMES = ["a.jsonl", "a.json", "a.parquet", "a.arrow", "a.csv"]
QUESTION = 'Où est "le port"?\nIt\'s far'
ANSWER = "Паром уходит в семь."
CHAT = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": ANSWER}]


def serialise_table(name, rows):
    if name == "a.jsonl":
        return "".join(json.dumps(row) + "\n" for row in rows).encode()
    if name == "a.json":
        return json.dumps(rows, indent=1).encode()
    if name == "a.csv":
        return pd.DataFrame(rows).to_csv(index=False).encode()
    table = pa.Table.from_pylist(rows)
    output = io.BytesIO()
    if name == "a.parquet":
        pq.write_table(table, output)
    else:
        with pa.ipc.new_stream(output, table.schema) as writer:
            writer.write_table(table)
    return output.getvalue()


@pytest.mark.parametrize("name", TABLE_NAMES)
def test_every_named_column_is_read(read, name):
    rows = [
        {"prompt": "a", "id": "x", "output": "b"},
        {"prompt": None, "id": "y", "output": "c"},
        {"prompt": "d", "id": "z", "output": ""},
    ]
    content = serialise_table(name, rows)
    assert read(name, content, text_column=("prompt", "output", "Prompt")) == list("abcd")
    with pytest.raises(InputError, match="no outptu column"):
        read(name, content, text_column=("prompt", "outptu"))


@pytest.mark.parametrize("name", TABLE_NAMES)
@pytest.mark.parametrize("column", ["translation", "pair"])
def test_translation_columns_are_read_entirely_or_by_key(read, name, column):
    pairs = [{"en": QUESTION, "ru": ANSWER}, None, {"en": "b", "ru": None}]
    content = serialise_table(name, [{"id": 1, column: pair} for pair in pairs])
    assert read(name, content, text_column=column) == [QUESTION, ANSWER, "b"]
    assert read(name, content, text_column=f"{column}.en") == [QUESTION, "b"]
    with pytest.raises(InputError, match=rf"no {column}\.fr column.*'en', 'ru'"):
        read(name, content, text_column=f"{column}.fr")


def test_parquet_maps_and_dotted_column_names_are_read(read):
    pairs = pa.array([[("en", "a"), ("ru", "b")]], pa.map_(pa.string(), pa.string()))
    assert read("a.parquet", encode_parquet(pairs, "pair"), text_column="pair") == ["a", "b"]
    assert read("a.parquet", encode_parquet(pairs, "pair"), text_column="pair.ru") == ["b"]
    assert read("a.csv", encode_csv(["a"], "pair.en"), text_column="pair.en") == ["a"]


def test_an_object_with_metadata_requires_a_key(read):
    content = encode_jsonl([{"page": 1, "body": "a"}])
    for options in ({}, {"text_column": "text"}):
        with pytest.raises(InputError, match=r"'page', 'body'.*--text-column text\.KEY"):
            read("a.jsonl", content, **options)
    assert read("a.jsonl", content, text_column="text.body") == ["a"]


MESSAGES = {
    "reasoning_content": {"role": "assistant", "content": "b", "reasoning_content": "a"},
    "repeated": {"role": "assistant", "reasoning": "a", "reasoning_content": "a", "content": "b"},
    "thinking": {"role": "assistant", "thinking": "a", "content": "b"},
    "gemini": {"role": "model", "parts": [{"text": "a", "thought": True}, {"text": "b"}]},
    "blocks": {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "a", "signature": "x"},
            {"type": "tool_use", "id": "1", "name": "search", "input": {"query": "b", "limit": 2}},
        ],
    },
    "tool_calls": {
        "role": "assistant",
        "content": "a",
        "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": '{"query": "b"}'}}],
    },
    "metadata": {
        "role": "user",
        "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}],
        "country": "New Zealand",
        "created": "2024-03-01 10:00",
        "weight": 1,
    },
}


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.csv"])
@pytest.mark.parametrize("schema", MESSAGES)
def test_all_text_of_a_message_is_read(read, name, schema):
    assert read(name, serialise_table(name, [{"messages": [MESSAGES[schema]]}])) == ["a", "b"]


def test_text_under_an_unknown_key_is_rejected_with_options_that_read_it(read):
    content = encode_jsonl([CHAT, [{"role": "user", "content": "a", "notes": "b c"}]], "messages")
    options = r"--text-column messages\.content --text-column messages\.notes"
    with pytest.raises(InputError, match=f"line 2: .*unknown key 'notes'.*{options}"):
        read("a.jsonl", content)
    columns = ("messages.content", "messages.notes")
    assert read("a.jsonl", content, text_column=columns) == [QUESTION, ANSWER, "a", "b c"]
    with pytest.raises(InputError, match=r"no record has messages\.note\."):
        read("a.jsonl", content, text_column=("messages.content", "messages.note"))
    with pytest.raises(InputError, match="unknown key 'utterance'"):
        read("a.jsonl", encode_jsonl([[{"role": "user", "utterance": "Hi"}]], "messages"))


@pytest.mark.parametrize("name", TABLE_NAMES)
@pytest.mark.parametrize("missing", [None, ""])
def test_a_row_without_text_falls_back_to_its_chat(read, name, missing):
    rows = [{"text": "a", "messages": CHAT}, {"text": missing, "messages": CHAT}]
    assert read(name, serialise_table(name, rows)) == ["a", QUESTION, ANSWER]


def test_a_chat_may_first_appear_in_a_later_record(read):
    rows = [{"text": "a"}, {"text": "", "messages": CHAT}]
    assert read("a.jsonl", serialise_table("a.jsonl", rows)) == ["a", QUESTION, ANSWER]


@pytest.mark.parametrize("name", TABLE_NAMES)
def test_a_system_prompt_column_is_read_once_per_chat(read, name):
    rows = [{"system": "a", "messages": CHAT}, {"system": QUESTION, "messages": CHAT}]
    assert read(name, serialise_table(name, rows)) == ["a", *[QUESTION, ANSWER] * 2]


@pytest.mark.parametrize("name", TABLE_NAMES)
@pytest.mark.parametrize("column", ["messages", "text"])
def test_a_chat_stored_as_a_string_is_decoded(read, name, column):
    cells = [json.dumps(CHAT), json.dumps({"messages": CHAT}), repr(CHAT), str(np.array(CHAT))]
    content = serialise_table(name, [{column: cell} for cell in ["plain", *cells]])
    assert read(name, content) == ["plain", *[QUESTION, ANSWER] * len(cells)]


def test_a_list_of_strings_in_csv_is_decoded(read):
    cells = [repr(["a", "b"]), str(np.array(["c", "d"]))]
    assert read("a.csv", encode_csv(cells)) == list("abcd")


@pytest.mark.parametrize("name", TABLE_NAMES)
def test_a_truncated_chat_string_is_rejected(read, name):
    with pytest.raises(InputError, match="messages column holds a list or object as a string"):
        read(name, serialise_table(name, [{"messages": json.dumps(CHAT)[:-9]}]))


@pytest.mark.parametrize("name", TABLE_NAMES)
def test_other_json_in_a_text_column_stays_a_document(read, name):
    texts = ['{"name": "a"}', '[{"id": 1}]', "[1] A note", json.dumps(CHAT) + " is a chat."]
    assert read(name, serialise_table(name, [{"text": text} for text in texts])) == texts
