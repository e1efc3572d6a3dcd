"""`tokclaims compare`."""

import csv
import math
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from tokenizers import Tokenizer, models

from tests.commands.runner import (
    DOCUMENTS,
    measure_files,
    run_json_command,
    run_tokclaims,
    train_wordpiece,
)
from tests.models import kneser_ney_reference
from tests.reference import count_tokens_with_library, train_with_library
from tests.small_project import get_paragraphs, write_jsonl
from tests.texts import HINDI, read_speeches
from tokclaims.metrics.ranking import _select_recommended_row
from tokclaims.tokenisers.methods import METHOD_NAMES

pytestmark = pytest.mark.usefixtures("corpus_directory")

TWO_METHODS = "--method bpe --method unigramlm"
SMALL_COMPARISON = f"--vocab-size 300 {TWO_METHODS}"


def run_compare(arguments):
    return run_json_command(f"compare {arguments}")


def compare_by_tokeniser(options):
    """Return the rows for text.jsonl, by tokeniser name."""
    return {row["tokeniser"]: row for row in run_compare(f"text.jsonl {options}")["rows"]}


def test_compare_ranks_every_size_and_writes_the_files():
    train_wordpiece().save("external.json")
    output = run_tokclaims("compare text.jsonl --vocab-size 400 600 --with external.json -o out")
    assert "a neural model may disagree" in output
    _, *lines, external_line = output.split("\n\n")[1].splitlines()
    assert "not ranked" in external_line
    for size, size_lines in ((400, lines[:6]), (600, lines[6:])):
        token_counts = [int(line.split()[2].replace(",", "")) for line in size_lines]
        assert token_counts == sorted(token_counts)
        assert {line.split()[0] for line in size_lines} == set(METHOD_NAMES.values())
        assert "".join(size_lines).count("[") == 10
        for method in METHOD_NAMES:
            tokeniser = Tokenizer.from_file(f"out/{method}-{size}/tokenizer.json")
            assert tokeniser.get_vocab_size() == size


def test_json_and_csv_have_the_documented_keys_in_order():
    result = run_compare("en=text.jsonl --vocab-size 300 --method bpe")
    assert " ".join(result) == (
        "train_bytes held_out_bytes held_out_digest removed_bytes units in_passages ngram_bytes "
        "parts rows"
    )
    assert " ".join(result["rows"][0]) == (
        "tokeniser label size compared_at tokens bytes_per_token ngram_bits_per_byte lossless "
        "lost_pct parts rank gap_pct gap_interval ngram_rank ngram_gap_pct ngram_gap_interval "
        "eligible pick"
    )
    (table_path,) = Path("tokenisers").glob("*.csv")
    assert table_path.read_text().splitlines()[0] == (
        "tokeniser,label,size,compared_at,tokens,bytes_per_token,ngram_bits_per_byte,lossless,"
        "lost_pct,tokens[en],bytes_per_token[en],ngram_bits_per_byte[en],rank,gap_pct,gap_low,"
        "gap_high,ngram_rank,ngram_gap_pct,ngram_gap_low,ngram_gap_high,eligible,pick,"
        "held_out_digest"
    )


def test_compare_never_ranks_a_file_that_loses_text_or_has_another_size():
    Tokenizer(models.WordLevel({str(index): index for index in range(400)}, "0")).save("lossy.json")
    for size in (400, 900):
        train_with_library("bpe", DOCUMENTS[:200], size).save(f"{size}.json")
    options = f"--vocab-size 400 {TWO_METHODS}"
    trained_rows = compare_by_tokeniser(options)
    rows = compare_by_tokeniser(f"{options} --with lossy.json --with 900.json")
    assert rows.items() > trained_rows.items()
    lossy = rows["lossy.json"]
    larger = rows["900.json"]
    assert (lossy["rank"], lossy["lossless"], round(lossy["lost_pct"])) == (None, False, 100)
    assert (larger["rank"], larger["ngram_rank"], larger["lossless"]) == (None, None, True)
    fewest_tokens = min(row["tokens"] for row in trained_rows.values())
    assert max(lossy["tokens"], larger["tokens"]) < fewest_tokens
    assert compare_by_tokeniser(f"{options} --with 400.json")["400.json"]["rank"]


@pytest.mark.parametrize(("speech_count", "has_intervals"), [(3, False), (60, True)])
def test_intervals_require_a_hundred_resampling_units(speech_count, has_intervals):
    write_jsonl(Path("text.jsonl"), read_speeches(0, speech_count))
    result = run_compare("text.jsonl --vocab-size 300 --method bpe --method bottomupll")
    assert (result["units"] >= 100) is has_intervals
    assert [bool(row["gap_interval"]) for row in result["rows"]] == [False, has_intervals]


def test_compare_reports_the_bytes_removed_from_held_out_text():
    write_jsonl(
        Path("text.jsonl"), [f"{'notice' * 16}\n{f'{index}, ' * 250}" for index in range(100)]
    )
    output = run_tokclaims("compare text.jsonl --vocab-size 260 --method bpe")
    held_out_count = int(re.search(r"in (\d+) distinct documents", output)[1])
    assert f"Removed from the held-out text: {96 * held_out_count:,} bytes" in output


def test_compare_does_not_overwrite_the_tokenisers_of_another_corpus():
    run_tokclaims("compare text.jsonl --vocab-size 300 --method bpe")
    before = {path: path.read_bytes() for path in Path().glob("tokenisers/*/*")}
    run_tokclaims("compare text.jsonl --vocab-size 300 --method bpe")
    write_jsonl(Path("other.jsonl"), get_paragraphs(12, 14))
    assert "with -o" in run_tokclaims("compare other.jsonl --vocab-size 290 300", status=2)
    assert {path: path.read_bytes() for path in Path().glob("tokenisers/*/*")} == before


def test_labels_partition_the_held_out_text_and_change_nothing_else():
    write_jsonl(Path("digits.jsonl"), [f"{index} {index**9}" * 9 for index in range(900)])
    unlabelled = run_compare(f"text.jsonl digits.jsonl {SMALL_COMPARISON}")
    result = run_compare(f"en=text.jsonl n=digits.jsonl {SMALL_COMPARISON}")
    assert [row | {"parts": {}} for row in result["rows"]] == unlabelled["rows"]
    assert sum(result["parts"].values()) == result["held_out_bytes"]
    for row in result["rows"]:
        assert sum(part["tokens"] for part in row["parts"].values()) == row["tokens"]
        assert row["parts"]["n"]["bytes_per_token"] < 1.3 < row["parts"]["en"]["bytes_per_token"]
    assert "in each part" in run_tokclaims(
        f"compare en=text.jsonl n=digits.jsonl {SMALL_COMPARISON}"
    )


def test_each_held_out_part_matches_the_librarys_token_count():
    parts = {"en": [text[:90] for text in get_paragraphs(30, 31)], "hi": [HINDI, HINDI[:30]]}
    for label, texts in parts.items():
        write_jsonl(Path(f"{label}.jsonl"), texts)
    result = run_compare(
        "text.jsonl --held-out en=en.jsonl hi=hi.jsonl --vocab-size 300 --method bpe"
    )
    tokeniser = Tokenizer.from_file("tokenisers/bpe-300/tokenizer.json")
    tokens = {label: part["tokens"] for label, part in result["rows"][0]["parts"].items()}
    assert tokens == {
        label: count_tokens_with_library(tokeniser, texts).total() for label, texts in parts.items()
    }
    assert "LABEL=PATH" in run_tokclaims(
        f"compare a=text.jsonl --held-out en.jsonl {SMALL_COMPARISON}", status=2
    )


def test_ngram_bits_match_the_reference_even_if_id_0_is_an_ordinary_token():
    training_texts = [text[:2000] + "!" for text in DOCUMENTS[:9]]
    held_out_texts = ["No! Of the people!", "It is!"]
    write_jsonl(Path("train.jsonl"), training_texts)
    write_jsonl(Path("test.jsonl"), held_out_texts)
    tokeniser = train_with_library("bpe", training_texts, 300, special=[])
    tokeniser.save("external.json")
    result = run_compare(
        f"train.jsonl --held-out test.jsonl {SMALL_COMPARISON} --with external.json"
    )

    def encode_shifted(text):
        return [token_id + 1 for token_id in tokeniser.encode(text).ids]

    reference = kneser_ney_reference.ReferenceKneserNey(
        list(map(encode_shifted, training_texts)), 301, 5
    )
    expected_bits = -sum(
        math.log2(probability)
        for text in held_out_texts
        for probability in reference.compute_document_probabilities(encode_shifted(text))[:-1]
    )
    (row,) = (row for row in result["rows"] if row["label"] == "external")
    assert row["ngram_bits_per_byte"] == pytest.approx(expected_bits / len("".join(held_out_texts)))


def test_the_table_and_plot_are_saved_and_are_never_read_as_text():
    output = run_tokclaims(f"compare . {SMALL_COMPARISON}")
    result = run_compare(f". {SMALL_COMPARISON}")
    (table_path,) = Path("tokenisers").glob("comparison-*.csv")
    (plot_path,) = Path("tokenisers").glob("comparison-*.svg")
    rows = list(csv.DictReader(table_path.read_text().splitlines()))
    assert [int(row["tokens"]) for row in rows] == [row["tokens"] for row in result["rows"]]
    assert {row["held_out_digest"] for row in rows} == {result["held_out_digest"]}
    assert len(measure_files(*map(str, Path("tokenisers").iterdir()))) == 2
    assert "UnigramLM" in plot_path.read_text()
    (pick,) = (row["tokeniser"] for row in result["rows"] if row["pick"])
    assert output.splitlines()[-1].startswith(f"At 300 entries, pick {pick}: ")


@pytest.mark.parametrize(
    ("bits_gap", "interval", "tokens_gap", "expected_index"),
    [(2, [1, 3], 1, 1), (2, [-1, 5], 1, 0), (2, [1, 3], 3, 0), (2, None, 1, 0)],
)
def test_the_pick_has_the_fewest_tokens_unless_the_gain_in_bits_is_significant_and_larger(
    bits_gap, interval, tokens_gap, expected_index
):
    rows = [
        SimpleNamespace(ngram_rank=2, ngram_gap_pct=bits_gap, ngram_gap_interval=interval),
        SimpleNamespace(ngram_rank=1, gap_pct=tokens_gap),
    ]
    assert _select_recommended_row(rows) is rows[expected_index]


def test_an_external_tokeniser_is_eligible_only_with_explicit_held_out_text():
    run_tokclaims("train bpe text.jsonl --vocab-size 900 -o external.json")
    options = "text.jsonl --vocab-size 900 --method bottomupll --method bottomupll-approx"
    external_row, *trained_rows = run_compare(f"{options} --with external.json")["rows"]
    assert (external_row["label"], external_row["rank"]) == ("external", 1)
    assert (external_row["pick"], external_row["eligible"]) == (False, False)
    expected_gap = 100 * (external_row["tokens"] / trained_rows[0]["tokens"] - 1)
    assert external_row["gap_pct"] == pytest.approx(expected_gap)
    for actual, expected in zip(trained_rows, run_compare(options)["rows"], strict=True):
        assert all(actual[key] == expected[key] for key in expected if not key.endswith("rank"))
    output = run_tokclaims(f"compare {options} --with external.json")
    assert "not eligible" in output
    assert "external" not in output.splitlines()[-1]
    write_jsonl(Path("test.jsonl"), get_paragraphs(24, 26))
    options = "text.jsonl --vocab-size 900 --method bottomupll-approx --held-out test.jsonl"
    rows = run_compare(f"{options} --with external.json -o held-out")["rows"]
    assert [row["label"] for row in rows if row["pick"]] == ["external"]
