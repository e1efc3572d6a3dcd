"""`tokclaims measure`, and the tokeniser arguments that it shares with other commands."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from tokenizers import Tokenizer

import tokclaims as api
from tests.commands.runner import (
    DOCUMENTS,
    measure_files,
    run_json_command,
    run_tokclaims,
    train_wordpiece,
)
from tests.reference import count_tokens_with_library, train_with_library
from tests.small_project import write_jsonl
from tokclaims.cli import main

pytestmark = pytest.mark.usefixtures("corpus_directory")


def test_measure_reads_any_model_and_ignores_truncation_and_padding():
    tokeniser = train_wordpiece()
    expected = count_tokens_with_library(tokeniser, DOCUMENTS).total()
    tokeniser.enable_truncation(8)
    tokeniser.enable_padding(length=8)
    Path("external.json").write_text(
        "\ufeff" + tokeniser.to_str(pretty=True), "utf-8", newline="\r\n"
    )
    assert measure_files("external.json")[0]["tokens"] == expected
    assert f"{expected:,}" in run_tokclaims("measure external.json --corpus text.jsonl")


@pytest.mark.hub
def test_measure_matches_the_librarys_counts_for_a_gpt2_file():
    gpt2 = Tokenizer.from_pretrained("openai-community/gpt2")
    gpt2.save("gpt2.json")
    assert (
        measure_files("gpt2.json")[0]["tokens"]
        == count_tokens_with_library(gpt2, DOCUMENTS).total()
    )


@pytest.mark.hub
def test_measure_matches_the_librarys_counts_for_gpt2_from_the_hub():
    (row,) = run_json_command("measure openai-community/gpt2 --corpus text.jsonl --fetch")
    gpt2 = Tokenizer.from_pretrained("openai-community/gpt2")
    assert row["tokens"] == count_tokens_with_library(gpt2, DOCUMENTS).total()


def test_measure_rejects_a_file_that_cannot_encode_the_text():
    train_with_library("unigram", DOCUMENTS[:50], 300, alphabet=[]).save("lossy.json")
    output = run_tokclaims("measure lossy.json --corpus text.jsonl", status=2)
    assert "lossy.json" in output
    assert "'{' (1 times)" in output


def test_measure_reports_a_loss_up_to_one_percent_and_rejects_more():
    train_with_library("bpe", DOCUMENTS[:50], 300, alphabet=[]).save("lossy.json")
    write_jsonl(Path("text.jsonl"), ["the " * 24 + "the", "{"])
    (row,) = measure_files("lossy.json")
    assert (row["lossless"], row["lost_pct"]) == (False, 1)
    write_jsonl(Path("text.jsonl"), ["the " * 24 + "th", "{{"])
    output = run_tokclaims("measure lossy.json --corpus text.jsonl", status=2)
    assert "lossy.json: drops or makes unknown 2% of this text" in output
    assert "'{' (2 times)" in output


@pytest.mark.parametrize("model", ["bpe", "unigram"])
def test_a_lossy_file_does_not_stop_measure_for_the_others(model):
    train_with_library(model, ["the the then"], 20, alphabet=[]).save("lossy.json")
    train_with_library("bpe", DOCUMENTS[:9], 300).save("good.json")
    command = "measure lossy.json good.json --corpus text.jsonl"
    result = CliRunner().invoke(main, f"{command} --json")
    lossy_row, good_row = json.loads(result.stdout)
    assert [good_row] == measure_files("good.json")
    assert list(lossy_row) == [*good_row, "error"]
    assert (lossy_row["tokens"], lossy_row["lossless"]) == (None, False)
    assert (result.exit_code, result.stderr) == (2, f"Error: {lossy_row['error']}\n")
    assert lossy_row["error"].startswith("lossy.json: ")
    assert f"{good_row['tokens']:,}" in run_tokclaims(command, status=2)
    frame = api.measure(["lossy.json", "good.json"], "text.jsonl")
    assert frame.dropna(subset="tokens")["tokens"].tolist() == [good_row["tokens"]]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"{}",
        b"[1, 2]",
        b"\xff\xfe{\0",
        b'{"model": {"type": "BPE", "vocab": {"a": 0}, "merges": [["a", "a"]]}}',
    ],
)
def test_an_invalid_tokeniser_file_is_named_in_the_error(content):
    Path("invalid.json").write_bytes(content)
    assert "invalid.json: not a tokenizer.json" in run_tokclaims(
        "measure invalid.json --corpus text.jsonl", status=2
    )


def test_labels_are_base_names_unless_they_clash():
    for output in ("a/one", "b/one", "two", "three.json"):
        run_tokclaims(f"train bpe text.jsonl --vocab-size 300 -o {output}")
    arguments = ["a/one", "b/one/tokenizer.json", "two/tokenizer.json", "./three.json"]
    rows = measure_files(*arguments)
    assert [row["tokeniser"] for row in rows] == arguments
    assert [row["label"] for row in rows] == [*arguments[:2], "two", "three"]
    assert "entries in the vocabulary" in run_tokclaims("measure --corpus text.jsonl two")
    assert "\ntwo " in run_tokclaims("compare text.jsonl --vocab-size 300 --method bpe --with two")


def test_the_hub_is_contacted_only_with_fetch(monkeypatch):
    def fake_download(name, file_name, local_files_only):
        local_only_flags.append(local_files_only)
        if local_files_only:
            raise FileNotFoundError
        return "external.json"

    local_only_flags = []
    train_with_library("bpe", DOCUMENTS, 300).save("external.json")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", fake_download)
    assert "add --fetch" in run_tokclaims("segment owner/model --text a", status=2)
    assert "no such file" in run_tokclaims("segment absent.json --text a --fetch", status=2)
    assert "\nmodel " in run_tokclaims("segment owner/model --text a --fetch")
    assert local_only_flags == [True, False]
