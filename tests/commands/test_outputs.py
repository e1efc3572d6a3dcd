"""An output replaces only a file of its own kind, and is checked before any training."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

import tokclaims as api
from tests.commands.runner import DOCUMENTS, run_tokclaims

pytestmark = pytest.mark.usefixtures("corpus_directory")

TRAIN = "train bpe text.jsonl --vocab-size 300 -o"
COMPARE = "compare text.jsonl --vocab-size 300 --method bpe -o"


def forbid_training(monkeypatch):
    monkeypatch.setattr(
        "tokclaims.tokenisers.trainer.train_from_counts", lambda *_: pytest.fail("trained")
    )


def read_tree():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("command", "existing_path", "content"),
    [
        (f"{TRAIN} a.json", "a.json", '[{"text": "my only copy"}]'),
        (f"{TRAIN} a.json", "a.json", '{"model": {"type": "gru", "vocab": 8000}}'),
        (f"{TRAIN} a.json", "a.json", '{"model": {"vocab": []}}\n{"model": {"vocab": []}}\n'),
        (f"{TRAIN} a.tiktoken", "a.tiktoken", "that 120\nwith 80\n"),
        (f"{TRAIN} a.tiktoken", "a.tiktoken.json", '{"notes": "mine"}'),
        (f"{TRAIN} out", "out/tokenizer.json", "Notes on tokenisers"),
        (f"{TRAIN} out", "out/tokenizer_config.json", "[]"),
        (f"{COMPARE} out", "out/bpe-300/tokenizer.json", "Notes on tokenisers"),
        ("count text.jsonl -o a.parquet", "a.parquet", "Not Parquet"),
    ],
)
def test_an_unrelated_file_is_kept(command, existing_path, content, monkeypatch):
    forbid_training(monkeypatch)
    Path(existing_path).parent.mkdir(parents=True, exist_ok=True)
    Path(existing_path).write_text(content)
    before = read_tree()
    assert f"{existing_path} exists and is not a" in run_tokclaims(command, status=2)
    assert read_tree() == before


def test_count_keeps_a_corpus_shard_that_a_glob_made_the_output():
    for name in ("0.parquet", "1.parquet"):
        pd.DataFrame({"text": ["Some text"], "count": [3]}).to_parquet(name)
    before = read_tree()
    assert "is not a count table" in run_tokclaims("count -o 0.parquet 1.parquet", status=2)
    assert read_tree() == before


@pytest.mark.parametrize("suffix", ["csv", "svg"])
def test_compare_replaces_only_a_comparison_table_and_plot(suffix, monkeypatch):
    for _ in range(2):
        run_tokclaims(f"{COMPARE} out")
    (path,) = Path("out").glob(f"*.{suffix}")
    path.write_text("My notes")
    forbid_training(monkeypatch)
    assert "is not a comparison" in run_tokclaims(f"{COMPARE} out", status=2)
    assert path.read_text() == "My notes"


def test_python_functions_check_the_output_before_training(monkeypatch):
    forbid_training(monkeypatch)
    Path("a.json").write_text(json.dumps(DOCUMENTS))
    before = read_tree()
    with pytest.raises(api.InputError, match="is not a tokenizer"):
        api.train(DOCUMENTS, vocab_size=300, output="a.json")
    with pytest.raises(api.InputError, match="cannot be written"):
        api.train(DOCUMENTS, vocab_size=300, output="a.json/deeper/t.json")
    with pytest.raises(api.InputError, match="cannot be written"):
        api.train(DOCUMENTS, vocab_size=300, output="x" * 300 + ".json")
    with pytest.raises(api.InputError, match="cannot be written"):
        api.compare(DOCUMENTS, 300, output="a.json")
    assert read_tree() == before


def test_files_for_tiktoken_inside_the_corpus_are_not_read_as_text():
    command = "train bpe . --vocab-size 300 -o t.tiktoken"
    assert run_tokclaims(command) == run_tokclaims(command)


@pytest.mark.skipif(os.geteuid() == 0, reason="root ignores file modes")
def test_write_protection_is_reported_before_training(monkeypatch):
    run_tokclaims(f"{TRAIN} t.json")
    Path("t.json").chmod(0o444)
    Path("locked").mkdir(0o555)
    forbid_training(monkeypatch)
    assert "write-protected" in run_tokclaims(f"{TRAIN} t.json", status=2)
    assert "Permission denied" in run_tokclaims(f"{TRAIN} locked/new/t.json", status=2)


@pytest.mark.parametrize(
    ("first_command", "second_command", "output"),
    [
        (TRAIN, "train bpe text.jsonl --vocab-size 290 -o", "t.json"),
        (TRAIN, "train bpe text.jsonl --vocab-size 290 -o", "t.tiktoken"),
        ("count text.jsonl -o", "count other.txt -o", "counts.parquet"),
    ],
)
def test_an_empty_file_and_an_earlier_output_are_replaced(first_command, second_command, output):
    Path("other.txt").write_text("Other text")
    Path(output).touch()
    run_tokclaims(f"{first_command} {output}")
    first_content = Path(output).read_bytes()
    run_tokclaims(f"{second_command} {output}")
    assert first_content not in (b"", Path(output).read_bytes())
