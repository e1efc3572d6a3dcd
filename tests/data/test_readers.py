"""Readers preserve documents, batch them, enforce the size limits and locate errors."""

import os
import subprocess
import sys

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.files import (
    compress_gzip,
    compress_zstd,
    encode_arrow,
    encode_csv,
    encode_json,
    encode_jsonl,
    encode_parquet,
    read_all_documents,
)
from tests.texts import read_batches
from tokclaims.data.readers import columnar, delimited, lines, records
from tokclaims.data.readers.stream import CorpusReader
from tokclaims.errors import InputError

TEXTS = ["one", ' "Two",;\t\r\n\r\nlines\r', "NULL", "007", "\ufeff猫😀\0\u2028e\u0301", " "]
BOM = b"\xef\xbb\xbf"


TABLE_ENCODERS = {
    "a.jsonl": encode_jsonl,
    "a.csv": encode_csv,
    "semicolons.csv": lambda *args: encode_csv(*args, delimiter=";"),
    "a.tsv": lambda *args: encode_csv(*args, delimiter="\t"),
    "array.json": encode_json,
    "a.arrow": encode_arrow,
    "a.feather": lambda *args: encode_arrow(*args, writer=pa.ipc.new_file),
    "a.parquet": encode_parquet,
    "a.json.gz": lambda *args: compress_gzip(encode_jsonl(*args), 1),
    "é [1] b.CSV.ZST": lambda *args: compress_zstd(encode_csv(*args)),
}


@pytest.mark.parametrize("name", TABLE_ENCODERS)
@pytest.mark.parametrize("key", ["text", "Text"])
def test_strings_in_tables_are_never_altered(read, name, key):
    assert read(name, TABLE_ENCODERS[name](TEXTS, key)) == TEXTS
    assert read(name, TABLE_ENCODERS[name]([None, "", *TEXTS, None, "z", ""], key)) == [*TEXTS, "z"]


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.lists(st.text('a",;\t\r\n\\ é\0', min_size=1), min_size=1))
def test_arbitrary_strings_round_trip_through_every_table_format(tmp_path_factory, texts):
    directory = tmp_path_factory.mktemp("tables")
    for name, encode in TABLE_ENCODERS.items():
        (directory / name).write_bytes(encode(texts))
    assert read_all_documents(directory) == texts * len(TABLE_ENCODERS)


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_documents_longer_than_a_batch_are_not_split(read, name):
    texts = ["a", "a longer line\r\n" * 400_000, *(f"{n} " * 2000 for n in range(500))]
    assert read(name, TABLE_ENCODERS[name](texts)) == texts


@pytest.mark.parametrize(
    "data_type",
    [pa.large_string(), pa.binary(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())],
)
def test_every_parquet_string_type_is_read(read, data_type):
    column = pa.array([*TEXTS, None, *TEXTS]).cast(data_type)
    assert read("a.parquet", encode_parquet(column, row_group_size=4)) == TEXTS * 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", BOM + b'\r\n{"text": "a"}\r\n  \r\n{"n": NaN, "text": "b"}'),
        ("a.jsonl", b'{"text": "a", "n": 1}\n{"Text": "b", "n": "\\ud800"}\n'),
        ("a.json", b'[{"text": "a", "n": NaN}, {"text": "b", "n": "\\ud800"}]'),
        ("a.csv", BOM + b"\r\n,\r\nid, Text \r\n1,a\r\n\r\n,\r\n2,b"),
        ("a.jsonl", b'{"text": "a"}\r{"text": "b"}\r'),
        ("a.csv", b"text\ra\r\rb\r"),
        ("a.csv", b'"id";"text"\n1;a\n2;b\n'),
        ("a.csv", b"sep=;\nid;text\n1;a\n2;b\n"),
        ("a.csv", b"Text,text\nx,a\ny,b\n"),
        ("a.csv.gz", compress_gzip(b"text\na\n") + compress_gzip(b"b\n")),
    ],
)
def test_irregular_tables_give_the_same_documents(read, name, content):
    assert read(name, content) == ["a", "b"]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_a_small_text_file_is_one_document(read, newline):
    content = BOM + b"a\n\nb\0".replace(b"\n", newline)
    assert read("wiki_00", content) == read("a.txt.gz", compress_gzip(content)) == ["a\n\nb\0"]
    assert read("a.txt", (b"123456789" + newline) * 100_000) == ["123456789\n" * 100_000]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("chunk_size", [4_000_000, 9973])
def test_a_large_text_file_is_split_at_line_ends(read, monkeypatch, newline, chunk_size):
    monkeypatch.setattr(lines, "BATCH_BYTES", chunk_size)  # so that reads end inside "\r\n" and "é"
    text = "é\n\néa\n" * 100_000 + "b" * 200_000 + "\n" + "cc\n" * 50_000 + "end"
    expected = [bytearray()]
    for line in text.encode().splitlines(keepends=True):
        if len(expected[-1]) >= 64_000:
            expected.append(bytearray())
        expected[-1] += line
    content = text.replace("\n", newline).encode()
    assert read("a.txt", content) == [piece.decode() for piece in expected]


def test_batches_are_about_4_mb_regardless_of_file_size(tmp_path):
    for number in range(300):
        (tmp_path / f"{number}.txt").write_bytes(b"a" * 30_000)
    (tmp_path / "z.parquet").write_bytes(encode_parquet(["b" * 30_000] * 700))
    sizes = [batch.nbytes for batch in read_batches([tmp_path])]
    assert min(sizes[:-1]) >= 3e6
    assert max(sizes) <= 9e6


INVALID_FILES = [
    ("a.txt", "a\nb".encode("utf-16"), "line 1: .*not UTF-8.*utf-16"),
    ("a.txt", b"fine line\n" * 500_000 + b"caf\xe9\n", "line 500001: not UTF-8"),
    ("a.txt", b"a\r\xed\xa0\x80", "line 2: not UTF-8"),
    ("a.txt", BOM, "holds no text"),
    ("a.txt.gz", compress_gzip(b"abc" * 99)[:-4], "near byte .*cut off"),
    ("a.txt.zst", compress_zstd(b"abc" * 99)[:-2], "near byte .*cut off"),
    ("a.txt.gz", b"plain text", "not gz"),
    ("a.tar.gz", compress_gzip(b"\0" * 1024), "Unpack"),
    ("a.jsonl", b'{"body": "a"}\n', r"line 1: no text column among \['body'\]"),
    ("a.jsonl", b'{"text": "a"}\n\n{"body": "a"}\n', "line 3: no text column"),
    ("a.jsonl", encode_jsonl(["a" * 999] * 4200) + b'{"text": "cut', "line 4201: not JSON"),
    ("a.jsonl", b'{"text": "a"}\n{"text": 7}\n', "line 2: the text is not a string"),
    ("a.jsonl", b'{"text": "a"}\n{"text": "\\ud83d"}\n', "line 2: .*lone surrogate"),
    ("a.jsonl", b'{"text": "a"}\n{"text": "\\ude00"}\n', "line 2: .*lone surrogate"),
    ("a.jsonl", b'{"text": "a"}\n{"x": ' + b"[" * 1_000_000, "line 2: not JSON"),
    ("a.jsonl", b'{"text": null}\n', "holds no text"),
    ("a.jsonl", b'{"text": "a"}\n[1]', "line 2: not a JSON object.*one object a line"),
    ("a.json", b'[{"text": "a"},\n{"text": "b"}', "line 2: not JSON, or cut off"),
    ("a.json", b'[{"text": "a"},\n\n{"text": b}]', "line 3: not JSON"),
    ("a.json", b'[{"text": "caf\xe9"}]', "record 1: not UTF-8.*--encoding"),
    ("a.json", b'["a", "\\ud83d b"]', "record 2: .*lone surrogate"),
    ("a.json", b'{"name": "a"}', "no text column.*--format text"),
    ("a.arrow", encode_arrow(["a"] * 9)[:-40], "cut off"),
    ("a.csv", b"text\ncaf\xe9\n", "line 2: not UTF-8.*--encoding"),
    ("a.csv", "text\na\n".encode("utf-16"), "line 1: full of NUL.*--encoding utf-16"),
    ("a.jsonl", encode_jsonl(["a"]).decode().encode("utf-16-be"), "NUL.*--encoding"),
    ("a.txt", "Привет, мир\n".encode("utf-16-le"), "line 1: .*NUL.*utf-16-le"),
    ("a.txt", b"line\n" * 9000 + "added by PowerShell".encode("utf-16-le"), "line 9001: .*NUL"),
    ("a.parquet", encode_parquet([[1]]), "row 1: the text is not a string"),
    ("a.csv", b"id,body\n1,a\n", r"line 1: no text column among \['id', 'body'\]"),
    ("a.csv", b"Text,TEXT\na,b\n", "more than one text column"),
    ("a.csv", b'\nid,text\n1,"a\nb"\n2,c,d\n', "line 5: 3 cells where the header has 2"),
    ("a.csv", b'id,text\n1,"open\n2,b\n', "line 2: unexpected end of data"),
    ("a.csv", b"id,text\n", "holds no text"),
    ("a.parquet", encode_parquet(["a"], "body"), "no text column"),
    ("a.parquet", encode_parquet([1]), "holds int64"),
    ("a.parquet", encode_parquet([b"a", None, b"\xff"]), "row 3: not UTF-8"),
    ("a.parquet", encode_parquet(["a"])[:-9], "cut off"),
    ("a.parquet", encode_parquet([None]), "holds no text"),
    ("a.parquet", encode_parquet([]), "holds no text"),
]


@pytest.mark.parametrize(
    ("name", "content", "message"), INVALID_FILES, ids=[message for _, _, message in INVALID_FILES]
)
def test_an_error_names_its_file_and_location(read, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name, content)


def test_a_directory_is_read_in_name_order_without_ignored_files(tmp_path):
    corpus_names = ["B.txt", "a/deep/1", "licence-to-kill.txt", "notice.txt", "readmes.txt", "z.md"]
    ignored_names = [".git/HEAD", ".DS_Store", "README.md", "a/readme.txt", "LICENSE-MIT", "B.txt~"]
    for name in ignored_names + corpus_names[::-1]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert read_all_documents(tmp_path, tmp_path / "z.md") == corpus_names
    assert CorpusReader([tmp_path / "README.md"]).paths == [tmp_path / "README.md"]


def test_empty_missing_and_pipe_paths_are_rejected(tmp_path):
    with pytest.raises(InputError, match="no corpus files"):
        CorpusReader([tmp_path])
    with pytest.raises(InputError, match="absent: No such file"):
        CorpusReader([tmp_path / "absent"])
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="Save it as a file"):
        CorpusReader([tmp_path])


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.csv", "a.parquet"])
def test_a_document_over_the_length_limit_is_rejected(read, monkeypatch, name):
    for module in (lines, records, columnar, delimited):
        monkeypatch.setattr(module, "MAX_DOCUMENT_BYTES", 2_000_000)
    encode = TABLE_ENCODERS.get(name, lambda texts: "\n".join(texts).encode())
    assert read(name, encode(["a" * 1_999_000])) == ["a" * 1_999_000]
    with pytest.raises(InputError, match=r"(line|row) [23]: longer than the limit of 2 MB"):
        read(name, encode(["a", "é" * 1_000_001, "c"]))


def test_the_expansion_limit_rejects_only_extreme_compression_ratios(read, monkeypatch):
    monkeypatch.setattr(lines, "FREE_EXPANSION_BYTES", 1_000_000)
    text = "".join(f"{n}\n" for n in range(300_000))
    assert "".join(read("a.gz", compress_gzip(text.encode(), 1))) == text
    for name, bomb in [
        ("a.zst", compress_zstd(b"a\n" * 1_000_000)),
        ("a.parquet", encode_parquet(["a" * 10_000] * 1000)),
    ]:
        with pytest.raises(InputError, match="decompression bomb"):
            read(name, bomb)


def test_a_decompression_bomb_is_rejected_at_the_expansion_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "FREE_EXPANSION_BYTES", 10_000_000)
    (tmp_path / "a.txt.zst").write_bytes(compress_zstd(b"a short row\n" * 1_000_000) * 50)
    batch_sizes = []
    with pytest.raises(InputError, match="decompression bomb"):
        batch_sizes.extend(batch.nbytes for batch in read_batches([tmp_path]))
    assert 0 < sum(batch_sizes) <= 10_000_000


def test_reading_never_imports_pandas(tmp_path):
    for name, encode in TABLE_ENCODERS.items():
        (tmp_path / name).write_bytes(encode([*TEXTS, None]))
    script = (
        "import sys, pathlib; from tokclaims.data.readers.stream import CorpusReader\n"
        "batches = CorpusReader([pathlib.Path()]).iter_batches()\n"
        "print(sum(map(len, batches)), 'pandas' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output == f"{len(TEXTS) * len(TABLE_ENCODERS)} False\n"
