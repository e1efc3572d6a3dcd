"""Count tables, held-out text and directories, through the commands."""

import json
import shutil
from collections import Counter
from contextlib import chdir
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer, normalizers, pre_tokenizers

from tests.commands.runner import DOCUMENTS, run_json_command, run_tokclaims
from tests.reference import count_tokens_with_library, train_with_library
from tests.small_project import get_paragraphs, write_jsonl
from tests.texts import FRAGMENTS
from tokclaims.data.pretokens.alphabet import from_byte_level
from tokclaims.tokenisers.methods import METHOD_NAMES

pytestmark = pytest.mark.usefixtures("corpus_directory")


def train_to_bytes(arguments, method="bpe"):
    run_tokclaims(f"train {method} {arguments} --vocab-size 500 -o t.json")
    return Path("t.json").read_bytes()


def test_a_count_table_holds_the_librarys_pretokens():
    write_jsonl(Path("text.jsonl"), DOCUMENTS[:-1])
    run_tokclaims("count text.jsonl -o c.parquet")
    pretokenise = pre_tokenizers.ByteLevel(add_prefix_space=False).pre_tokenize_str
    normalise = normalizers.NFC().normalize_str
    pretokens = (
        pretoken for text in DOCUMENTS[:-1] for pretoken, _ in pretokenise(normalise(text))
    )
    table = pq.read_table("c.parquet").to_pydict()
    assert list(table) == ["text", "count"]
    expected = Counter(from_byte_level(pretoken).decode() for pretoken in pretokens)
    assert dict(zip(*table.values(), strict=True)) == expected


@pytest.fixture(scope="module")
def sharded_counts_directory(tmp_path_factory):
    """A directory with text.jsonl, and the same text as count tables.

    counts/ has a table for each of two shards, merged.parquet is their sum, and renamed.parquet is
    that with other column names.
    """
    directory = tmp_path_factory.mktemp("sharded-counts")
    texts = [*DOCUMENTS[-30:], *(a + b + a for a in FRAGMENTS for b in FRAGMENTS)]
    with chdir(directory):
        write_jsonl(Path("text.jsonl"), texts)
        for index in range(2):
            write_jsonl(Path("shard.jsonl"), texts[index::2])
            run_tokclaims(f"count shard.jsonl -o counts/{index}.parquet")
        run_tokclaims("count counts -o merged.parquet")
        table = pq.read_table("merged.parquet")
        pq.write_table(table.rename_columns(["word", "n"]), "renamed.parquet")
    return directory


def test_merged_shard_counts_equal_the_counts_of_the_text(sharded_counts_directory):
    shutil.copytree(sharded_counts_directory, ".", dirs_exist_ok=True)
    run_tokclaims("count text.jsonl -o direct.parquet")
    assert Path("merged.parquet").read_bytes() == Path("direct.parquet").read_bytes()


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_count_tables_train_the_same_bytes_as_their_text(method, sharded_counts_directory):
    shutil.copytree(sharded_counts_directory, ".", dirs_exist_ok=True)
    expected = train_to_bytes("text.jsonl", method)
    for arguments in (
        "counts",
        "counts --count-column count",
        "renamed.parquet --text-column word --count-column n",
    ):
        assert train_to_bytes(arguments, method) == expected


def test_a_weighted_row_equals_copies_of_its_document_for_any_tokeniser():
    rows = [{"text": text, "n": index % 3} for index, text in enumerate(DOCUMENTS)]
    Path("rows.json").write_text(json.dumps(rows))
    write_jsonl(Path("copies.jsonl"), [row["text"] for row in rows for _ in range(row["n"])])
    assert train_to_bytes("rows.json --count-column n") == train_to_bytes("copies.jsonl")
    tokeniser = Tokenizer.from_file("t.json")
    tokeniser.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    tokeniser.save("other.json")
    command = "measure t.json other.json --json --corpus "
    assert run_tokclaims(command + "rows.json --count-column n") == run_tokclaims(
        command + "copies.jsonl"
    )
    run_tokclaims("count copies.jsonl -o c.parquet")
    assert "the text itself" in run_tokclaims(command + "c.parquet", status=2)


def test_counts_beyond_32_bits_and_beyond_the_limit():
    Path("c.csv").write_text(f"text,n\nab,{2**40}\n")
    assert f"from {2**41:,} bytes" in run_tokclaims("count c.csv --count-column n -o c.parquet")
    Path("c.csv").write_text("text,n\n" + f"ab,{10**15}\n" * 10_000)
    assert "Divide them" in run_tokclaims("count c.csv --count-column n -o d.parquet", status=2)


def run_compare(arguments):
    return run_json_command(f"compare {arguments} --vocab-size 500 --method bpe")


def test_compare_trains_on_all_the_corpus_and_scores_the_held_out_argument():
    write_jsonl(Path("test.jsonl"), held_out := get_paragraphs(100, 103))
    result = run_compare("--held-out test.jsonl .")
    path = Path("tokenisers/bpe-500/tokenizer.json")
    assert list(Path().glob("tokenisers/*/tokenizer.json")) == [path]
    assert path.read_bytes() == train_to_bytes("text.jsonl")
    (row,) = result["rows"]
    tokeniser = Tokenizer.from_file(str(path))
    assert row["tokens"] == count_tokens_with_library(tokeniser, held_out).total()
    assert result["held_out_bytes"] == len("".join(held_out).encode())
    for name in ("text", "test"):
        run_tokclaims(f"count {name}.jsonl -o {name}.parquet")
    for arguments in (
        "text.parquet --held-out test.jsonl",
        "text.parquet --held-out test.parquet",
        "text.jsonl --held-out test.parquet",
    ):
        (counts_row,) = run_compare(arguments)["rows"]
        assert (counts_row["tokens"], counts_row["ngram_bits_per_byte"]) == (row["tokens"], None)
    assert "--held-out" in run_tokclaims("compare text.parquet --vocab-size 500", status=2)


def test_outputs_inside_a_corpus_directory_are_not_read_as_text():
    expected = train_to_bytes(".")
    run_tokclaims("count . -o counts.parquet")
    run_tokclaims("compare . --vocab-size 300 --method bpe --method unigramlm")
    train_with_library("bpe", DOCUMENTS[:9], 300).save("external.json")
    Path("reports/quick").mkdir(parents=True)
    Path("reports/quick/baseline.json").write_text('{\n  "format": 2,\n  "study": "quick"}')
    Path("reports/quick/index.html").write_text("<html>" * 999)
    assert "Count tables left out" in run_tokclaims("count . -o counts.parquet")
    run_tokclaims("compare . --vocab-size 310 --method bpe")
    assert train_to_bytes(".") == train_to_bytes("counts.parquet") == expected


@pytest.mark.parametrize(
    "arguments",
    [
        "t.json --corpus a.txt b.txt",
        "--corpus=a.txt b.txt t.json",
        "--corpus a.txt t.json --corpus b.txt",
    ],
)
def test_a_shell_glob_may_follow_the_corpus_option(arguments):
    train_to_bytes("text.jsonl")
    for name in ("a.txt", "b.txt"):
        Path(name).write_text("\1")
    (row,) = json.loads(run_tokclaims(f"measure --json {arguments}"))
    assert row["tokens"] == 2


def test_skipped_records_are_reported_with_their_count():
    expected = train_to_bytes("text.jsonl")
    with Path("text.jsonl").open("a") as file:
        file.write('{"text": "\\ud83d"}\n')
    output = run_tokclaims("train bpe text.jsonl --vocab-size 500 -o t.json --skip-bad")
    assert f"Bad records skipped: 1. The first is text.jsonl, line {len(DOCUMENTS) + 1}" in output
    assert Path("t.json").read_bytes() == expected


@pytest.mark.parametrize("pattern", ["gpt2", "o200k", r"'\w+(?= )|\w'"])
def test_a_table_with_a_pattern_and_special_tokens_trains_and_measures_as_its_text(pattern):
    write_jsonl(Path("chat.jsonl"), [f"<|im_start|>{text}<|im_end|>\n" for text in DOCUMENTS[:9]])
    options = f"--pattern {pattern} --special-token '<|im_start|>' --special-token '<|im_end|>'"
    run_tokclaims(f"count chat.jsonl {options} -o c.parquet")
    assert train_to_bytes(f"c.parquet {options}") == train_to_bytes(f"chat.jsonl {options}")
    command = "measure t.json --json --corpus "
    assert run_tokclaims(command + "c.parquet") == run_tokclaims(command + "chat.jsonl")
    run_tokclaims("count chat.jsonl -o default.parquet")
    assert "the text itself" in run_tokclaims(command + "default.parquet", status=2)
    tokeniser = Tokenizer.from_file("t.json")
    tokeniser.normalizer = normalizers.Lowercase()  # so that the library encodes each row
    tokeniser.save("t.json")
    assert "the text itself" in run_tokclaims(command + "default.parquet", status=2)
