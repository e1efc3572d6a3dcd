"""Corpora given as standard input, pipes and Python objects."""

import gzip
import json
import os
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from tokenizers import Tokenizer, models, pre_tokenizers

import tokclaims as api
from tests.data.files import encode_csv, encode_jsonl, encode_parquet
from tokclaims.cli import main

TEXTS = ["Café, one\nand a line", "two"]
BYTE_COUNT = len("".join(TEXTS).encode())


@pytest.fixture(autouse=True)
def byte_tokeniser(tmp_path, monkeypatch):
    """Write bytes.json, with one token per byte. Afterwards, check for leaked temporary files."""
    monkeypatch.chdir(tmp_path)
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    vocabulary = {token: index for index, token in enumerate(pre_tokenizers.ByteLevel.alphabet())}
    tokeniser = Tokenizer(models.BPE(vocabulary, []))
    tokeniser.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokeniser.save("bytes.json")
    yield
    assert not list(temporary_directory.glob("tokclaims-*"))


def run_command(command, stdin=b"", status=0):
    result = CliRunner().invoke(main, command, input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


def count_command_tokens(arguments, stdin=b""):
    return json.loads(run_command(f"measure bytes.json --json {arguments}", stdin))[0]["tokens"]


def count_tokens(corpus, **options):
    return api.measure("bytes.json", corpus, **options)["tokens"].item()


STREAMS = {
    "text": "".join(TEXTS).encode(),
    "jsonl": encode_jsonl(TEXTS),
    "gzip": gzip.compress(encode_jsonl(TEXTS)),
    "csv": encode_csv(TEXTS),
    "parquet": encode_parquet(TEXTS),
}


@pytest.mark.parametrize("name", STREAMS)
def test_standard_input_is_read_in_any_format(name):
    assert count_command_tokens("--corpus -", STREAMS[name]) == BYTE_COUNT


def test_standard_input_may_follow_a_path_and_is_read_once():
    Path("a.txt").write_text("abc")
    assert count_command_tokens("--corpus a.txt - -", STREAMS["text"]) == BYTE_COUNT + 3
    run_command("train bpe - -o t.json", STREAMS["text"], status=2)  # --vocab-size is missing


def test_a_dash_is_not_an_output_directory():
    Path("a.txt").write_text("abc")
    run_command("train bpe a.txt --vocab-size 258 -o -", status=2)
    assert not Path("-").exists()


def test_a_pipe_is_read():
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(write_descriptor, "wb") as pipe:
        pipe.write(STREAMS["jsonl"])
    with os.fdopen(read_descriptor, "rb"):
        assert count_command_tokens(f"--corpus /dev/fd/{read_descriptor}") == BYTE_COUNT


def test_compare_takes_labelled_standard_input():
    Path("a.txt").write_text("abc")
    command = "compare a.txt --held-out test=- --vocab-size 258 --method bpe --json"
    assert json.loads(run_command(command, STREAMS["jsonl"]))["parts"] == {"test": BYTE_COUNT}


def test_text_column_may_be_repeated():
    Path("a.jsonl").write_text(json.dumps({"a": TEXTS[0], "b": {"en": TEXTS[1]}}))
    assert count_command_tokens("--corpus a.jsonl --text-column a --text-column b.en") == BYTE_COUNT
    assert count_tokens("a.jsonl", text_column=["a", "b.en"]) == BYTE_COUNT
    assert count_tokens([Path("a.jsonl"), "abc"], text_column=["a", "b.en"]) == BYTE_COUNT + 3


WITH_MISSING_VALUE = [TEXTS[0], None, TEXTS[1]]
COLUMNS = {
    "array": pa.array(WITH_MISSING_VALUE),
    "chunked": pa.chunked_array([TEXTS[:1], [None], TEXTS[1:]], pa.large_string()),
    "dictionary": pa.array(WITH_MISSING_VALUE).dictionary_encode(),
    "series": pd.Series(WITH_MISSING_VALUE),
    "nullable": pd.Series(WITH_MISSING_VALUE, dtype="string"),
    "category": pd.Series(WITH_MISSING_VALUE, dtype="category"),
    "numpy": pd.Series(WITH_MISSING_VALUE).to_numpy(),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_with_a_missing_value_is_read(name):
    assert count_tokens(COLUMNS[name]) == BYTE_COUNT


@pytest.mark.parametrize(
    "names",
    [
        ["a.txt"] * 1001,
        ["a.txt", "b.tx", "c.tx"],
        ["shard-0.jsonl", "shard-1.jsonl"],  # from os.listdir of another directory
        ["data/*.txt"],
        ["a.txt\n"],
        ["temporary"],
        [Path("a.txt"), "a.txt"],
    ],
)
@pytest.mark.parametrize("container", [list, iter])
def test_file_names_are_not_documents(names, container):
    Path("a.txt").write_text("abc")
    with pytest.raises(api.InputError, match="Give them as Paths"):
        count_tokens(container(names))


def test_a_few_file_names_among_documents_are_documents():
    texts = [".", "temporary", "bytes.json", "See a.txt", "a" * 5000, "b" * 300, "\0"]
    assert count_tokens(texts) == len("".join(texts))


def test_an_open_file_gives_its_lines_only_if_it_is_plain_text():
    Path("a.txt").write_text("a\nb\n")
    Path("a.jsonl").write_bytes(STREAMS["jsonl"])
    with Path("a.txt").open() as file:
        assert count_tokens(file) == 4
    with Path("a.jsonl").open() as file, pytest.raises(api.InputError, match="Give its path"):
        count_tokens(file)
