"""A count table gives its text's counts under the requested configuration, or is rejected."""

import random
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tokclaims.data.count_tables import encode_count_table
from tokclaims.data.documents import iter_document_batches
from tokclaims.data.pretokens.config import (
    DEFAULT_PRETOKENISER_CONFIG,
    PATTERNS,
    build_pretokeniser_config,
)
from tokclaims.data.pretokens.counts import count_pretokens
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.readers.stream import CorpusReader
from tokclaims.errors import InputError

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
CHAT_TOKENS = ["<|im_start|>", "<|im_end|>"]
STORED_TEXTS = [
    "<|im_start|>user\nThe ferry leaves at 1930.<|im_end|>\n",
    "The café's lights came on.<|endoftext|>The ferry waits.",
]


def count_texts(texts, config=DEFAULT_PRETOKENISER_CONFIG):
    return count_pretokens(iter_document_batches(map(str.encode, texts)), config)


def count_files(paths, config=DEFAULT_PRETOKENISER_CONFIG, **options):
    reader = CorpusReader(paths, ReaderOptions(**options))
    return count_pretokens(reader.iter_batches(), config).as_dict()


def write_table(path, texts, config=DEFAULT_PRETOKENISER_CONFIG):
    path.write_bytes(encode_count_table(count_texts(texts, config)))
    return path


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("counts-1.parquet", DEFAULT_PRETOKENISER_CONFIG),
        ("counts-2.parquet", build_pretokeniser_config("gpt4", CHAT_TOKENS)),
    ],
)
def test_a_stored_table_gives_the_counts_of_its_text(name, config):
    paths = [STORED_DIRECTORY / name]
    assert count_files(paths, config) == count_texts(STORED_TEXTS, config).as_dict()
    with pytest.raises(InputError, match=f"{name}: these counts were split by --pattern gpt"):
        count_files(paths, build_pretokeniser_config("o200k", CHAT_TOKENS))


# The last pattern would split "Th" again, because it matches only before "e".
@pytest.mark.parametrize("pattern", [*PATTERNS, r"Th(?=e)|\w"])
def test_a_table_and_text_add_up_under_any_pattern(tmp_path, pattern):
    config = build_pretokeniser_config(pattern, CHAT_TOKENS)
    table = write_table(tmp_path / "a.parquet", STORED_TEXTS, config)
    (tmp_path / "b.txt").write_text(STORED_TEXTS[0])
    expected = count_texts([*STORED_TEXTS, STORED_TEXTS[0]], config).as_dict()
    reordered = build_pretokeniser_config(pattern, CHAT_TOKENS[::-1])
    assert count_files([table, tmp_path / "b.txt"], reordered) == expected


def test_special_token_mismatch_is_rejected_if_the_token_occurs(tmp_path):
    chat_config = build_pretokeniser_config("gpt2", CHAT_TOKENS)
    with pytest.raises(InputError, match=r"Count again with --special-token '<\|im_start\|>'"):
        count_files([STORED_DIRECTORY / "counts-1.parquet"], chat_config)
    table = write_table(tmp_path / "a.parquet", STORED_TEXTS, chat_config)
    with pytest.raises(InputError, match=r"hold the special token '<\|im_end\|>'"):
        count_files([table])
    pq.write_table(pq.read_table(STORED_DIRECTORY / "counts-1.parquet"), table)  # drops metadata
    with pytest.raises(InputError, match="Count again with --special-token"):
        count_files([table], chat_config, count_column="count")


def test_special_token_mismatch_is_accepted_if_the_token_is_absent(tmp_path):
    configs = [DEFAULT_PRETOKENISER_CONFIG, build_pretokeniser_config("gpt2", CHAT_TOKENS)]
    texts = ["him_start end <|endoftext|>"]
    for stored, requested in (configs, configs[::-1]):
        table = write_table(tmp_path / "a.parquet", texts, stored)
        assert count_files([table], requested) == count_texts(texts).as_dict()


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_table_that_is_accepted_has_the_counts_of_its_text(tmp_path, pattern):
    generator = random.Random(0)
    fragments = [*"<>|/'s\n _1", "<|", "re", "Ab", "AB", "é", "<|endoftext|>"]
    outcomes = Counter()
    for _ in range(50):
        token = "".join(generator.choices([f for f in fragments if f.isascii()], k=3))
        text = "".join(generator.choices([*fragments, token], k=9))
        requested = build_pretokeniser_config(pattern, [token])
        table = write_table(tmp_path / "a.parquet", [text], build_pretokeniser_config(pattern, []))
        try:
            actual = count_files([table], requested)
        except InputError:
            outcomes["rejected"] += 1
        else:
            outcomes["accepted"] += 1
            assert actual == count_texts([text], requested).as_dict(), (token, text)
    assert min(outcomes["accepted"], outcomes["rejected"]) >= 5


def test_a_table_with_long_metadata_is_recognised(tmp_path):
    config = build_pretokeniser_config(
        "gpt2", [f"<|reserved_special_token_{n}|>" for n in range(3000)]
    )
    table = write_table(tmp_path / "a.parquet", ["a a"], config)
    assert count_files([table]) == {b"a": 1, b" a": 1}


@pytest.mark.parametrize(
    ("old", "new", "message"), [(b": 2", b": 3", "format 3. Upgrade"), (b": 2", b": ?", "damaged")]
)
def test_unreadable_metadata_is_rejected(tmp_path, old, new, message):
    content = (STORED_DIRECTORY / "counts-2.parquet").read_bytes()
    (tmp_path / "a.parquet").write_bytes(content.replace(b'"format"' + old, b'"format"' + new))
    with pytest.raises(InputError, match=message):
        count_files([tmp_path])


def test_table_next_to_text_is_skipped_only_if_the_text_contains_its_counts(tmp_path):
    text = STORED_TEXTS[1]
    write_table(tmp_path / "01.parquet", [text])
    (tmp_path / "job.out").write_text("job 1 finished")
    with pytest.raises(InputError, match=r"01\.parquet is a count table.*text files.*job\.out"):
        count_files([tmp_path])
    assert count_files([tmp_path], exclude=("*.out",)) == count_texts([text]).as_dict()
    (tmp_path / "a.txt").write_text(text, "utf-8")
    assert count_files([tmp_path]) == count_texts([text, "job 1 finished"]).as_dict()
