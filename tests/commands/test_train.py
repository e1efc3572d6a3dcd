"""`tokclaims train`."""

import json
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from claims import printed
from tests.commands.runner import DOCUMENTS, measure_files, run_json_command, run_tokclaims
from tests.reference import count_tokens_with_library
from tests.small_project import write_jsonl
from tests.texts import HINDI
from tokclaims.tokenisers.methods import METHOD_NAMES

pytestmark = pytest.mark.usefixtures("corpus_directory")


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_train_then_measure_matches_the_librarys_counts(method):
    run_tokclaims(f"train {method} text.jsonl --vocab-size 600 -o 'new directory/t.json'")
    (row,) = measure_files("'new directory/t.json'")
    counts = count_tokens_with_library(Tokenizer.from_file("new directory/t.json"), DOCUMENTS)
    assert list(row)[3:-2] == list(printed.rows("table1_intrinsic_english")[0])[2:]
    assert (row["tokeniser"], row["label"], row["size"]) == ("new directory/t.json", "t", 600)
    assert (row["lossless"], row["lost_pct"]) == (True, 0)
    assert row["tokens"] == counts.total()
    assert row["utilisation_pct"] == pytest.approx(100 * len(counts) / 600)
    assert row["bytes_per_token"] == len("".join(DOCUMENTS).encode()) / counts.total()


def test_seed_vocabulary_defaults_to_frequent_and_changes_the_result():
    def train_with_option(option):
        run_tokclaims(f"train topdowncomp text.jsonl --vocab-size 600 -o t.json {option}")
        return Path("t.json").read_bytes()

    default = train_with_option("")
    assert train_with_option("--seed-vocabulary frequent") == default
    assert train_with_option("--seed-vocabulary branching") != default


def test_convex_rejects_the_branching_seed():
    command = "train convex text.jsonl --vocab-size 300 -o t.json --seed-vocabulary branching"
    assert "frequent or complete" in run_tokclaims(command, status=2)


def test_target_changes_the_pre_tokenizer_but_no_measure():
    write_jsonl(Path("text.jsonl"), DOCUMENTS[:40])
    paths = []
    for name, option in (("default", ""), ("marked", "--target tokenizers-1")):
        options = f"text.jsonl --vocab-size 300 {option}"
        run_tokclaims(f"train unigramlm {options} -o {name}.json")
        run_tokclaims(f"compare {options} --method unigramlm -o {name}")
        paths += [f"{name}.json", f"{name}/unigramlm-300/tokenizer.json"]
    pre_tokenizer_types = [
        json.loads(Path(path).read_bytes())["pre_tokenizer"]["type"] for path in paths
    ]
    assert pre_tokenizer_types == ["ByteLevel", "ByteLevel", "Split", "Split"]
    rows = run_json_command(f"measure {' '.join(paths)} --corpus text.jsonl")
    rows = [row | {"tokeniser": "", "label": ""} for row in rows]
    assert rows[:2] == rows[2:]


def test_tiktoken_output_requires_a_bottom_up_method():
    for method in ("topdowncomp", "unigramlm", "convex"):
        command = f"train {method} text.jsonl --vocab-size 300 -o t.tiktoken"
        assert "only merge pairs" in run_tokclaims(command, status=2)
    assert not Path("t.tiktoken").exists()
    assert "'<|padding|>': 1" in run_tokclaims(
        "train bpe text.jsonl --vocab-size 300 -o t.tiktoken"
    )


def test_an_edited_transformers_config_is_not_overwritten():
    for size in (300, 310):
        run_tokclaims(f"train bpe text.jsonl --vocab-size {size} -o out")
    config_path = Path("out/tokenizer_config.json")
    config_path.write_text(
        json.dumps(json.loads(config_path.read_text()) | {"chat_template": "edited"})
    )
    assert "would be lost" in run_tokclaims(
        "train bpe text.jsonl --vocab-size 300 -o out", status=2
    )
    assert Tokenizer.from_file("out/tokenizer.json").get_vocab_size() == 310


def test_splitting_at_combining_marks_warns_and_suggests_o200k():
    Path("hi.txt").write_text(HINDI * 9, "utf-8")
    command = "train bpe {} --vocab-size 270 -o t.json"
    assert "--pattern o200k" in run_tokclaims(command.format("hi.txt"))
    assert "o200k" not in run_tokclaims(command.format("hi.txt --pattern o200k"))
    assert "o200k" not in run_tokclaims(command.format("text.jsonl"))


def test_a_count_table_with_another_pattern_is_rejected():
    run_tokclaims("count text.jsonl -o counts.parquet")
    command = "train bpe counts.parquet --vocab-size 300 -o t.json --pattern gpt4"
    assert "split by --pattern gpt2" in run_tokclaims(command, status=2)
