"""`tokclaims bound`."""

from pathlib import Path

import pytest

from tests.commands.runner import (
    DOCUMENTS,
    measure_files,
    run_json_command,
    run_tokclaims,
    train_wordpiece,
)
from tests.small_project import write_jsonl

pytestmark = pytest.mark.usefixtures("corpus_directory")


def test_train_convex_and_bound_report_the_same_distance():
    write_jsonl(Path("text.jsonl"), DOCUMENTS[-30:])
    train_output = run_tokclaims("train convex text.jsonl --vocab-size 500 -o convex.json")
    run_tokclaims("train bpe text.jsonl --vocab-size 500 -o bpe.json")
    run_tokclaims("train bpe text.jsonl --vocab-size 900 -o larger.json")
    train_wordpiece().save("external.json")
    command = "bound text.jsonl --vocab-size 500 --with convex.json --with bpe.json"
    result = run_json_command(f"{command} --with larger.json --with external.json")
    lower_bound = result["lower_bound"]
    convex, bpe, larger, _ = result["rows"]
    assert larger["tokens"] < lower_bound <= convex["tokens"] < bpe["tokens"]
    assert [row["covered"] for row in result["rows"]] == [True, True, False, False]
    assert convex["tokens"] == measure_files("convex.json")[0]["tokens"]
    distance = f"{100 * (convex['tokens'] / lower_bound - 1):.3f}%"
    assert f"{distance} above the lower bound of {lower_bound:,}." in train_output
    bound_output = run_tokclaims(command)
    assert f"fewer than {lower_bound:,} tokens" in bound_output
    assert distance in bound_output


def test_bound_warns_only_if_long_pretokens_loosen_it():
    write_jsonl(Path("text.jsonl"), DOCUMENTS[:9])
    Path("dna.txt").write_text("ACGT" * 100)
    assert "100.0% of the text" in run_tokclaims("bound dna.txt --vocab-size 260")
    assert "of the text" not in run_tokclaims("bound text.jsonl --vocab-size 260")
