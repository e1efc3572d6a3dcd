"""Each format and encoding gives the same documents, or an error whose remedy works."""

import bz2
import json
import lzma

import pytest
from xopen import zstd as zstandard

from tests.data.files import (
    compress_zstd,
    encode_arrow,
    encode_csv,
    encode_json,
    encode_jsonl,
    encode_parquet,
    read_all_documents,
)
from tokclaims.data.documents import unpack_batch
from tokclaims.data.readers import lines
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.readers.stream import CorpusFiles, CorpusReader
from tokclaims.errors import InputError

TEXTS = ["Café “one”\n\nand a line", "two <doc> {2}"]
ARTICLES = "".join(f'<doc id="1" url="u" title="T">\n{text}\n\n</doc>\n' for text in TEXTS)
GIT_LFS_POINTER = (
    b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 52000\n"
)
CHAT = [{"role": "user", "content": TEXTS[0]}, {"role": "assistant", "content": TEXTS[1]}]


def compress_zstd_with_long_window(data):
    compressor = zstandard.ZstdCompressor(options={zstandard.CompressionParameter.window_log: 31})
    return compressor.compress(data) + compressor.flush()


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def get_warning_counts(*paths, **options):
    reader = CorpusReader(paths, ReaderOptions(**options))
    for _ in range(2):  # a split reads twice, and must not count twice
        list(reader.iter_batches())
    return {warning.kind: warning.occurrence_count for warning in reader.get_warnings()}


EQUIVALENT_FILES = {
    "wiki_00": ARTICLES.encode(),
    "windows_00": b"\xef\xbb\xbf" + ARTICLES.replace("\n", "\r\n").encode().rstrip(),
    "wiki_00.bz2": bz2.compress(ARTICLES.encode()),
    "wiki_01": encode_jsonl(TEXTS),
    "train.jsonl.00": encode_jsonl(TEXTS),
    "train.csv.001": encode_csv(TEXTS),
    "train.tsv-00000-of-00002": encode_csv(TEXTS, delimiter="\t"),
    "dump.zst": compress_zstd(encode_jsonl(TEXTS)),
    "long.jsonl.zst": compress_zstd_with_long_window(encode_jsonl(TEXTS)),
    "a.jsonl.XZ": lzma.compress(encode_jsonl(TEXTS)),
    "joined.jsonl": b"".join(b"\xef\xbb\xbf" + encode_jsonl([text]) for text in TEXTS),
    "a.parquet.gzip": encode_parquet(TEXTS, compression="gzip"),
    "part-00000": encode_parquet(TEXTS),
    "array.json": encode_json(TEXTS),
    "array.jsonl": encode_json(TEXTS),
    "array.txt": encode_json(TEXTS),
    "strings.json": json.dumps(TEXTS).encode(),
    "columns.json": json.dumps({"text": TEXTS}).encode(),
    "jq.json": "".join(json.dumps({"text": text}, indent=2) for text in TEXTS).encode(),
    "chat.jsonl": encode_jsonl([CHAT], "messages"),
    "chat.parquet": encode_parquet([CHAT, None], "messages"),
    "chat.arrow": encode_arrow([CHAT], "messages"),
    "sharegpt.json": encode_json([[{"from": "gpt", "value": t} for t in TEXTS]], "conversations"),
    "parts.jsonl": encode_jsonl(
        [
            [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": TEXTS[0]}]}],
            [{"role": "assistant", "content": None, "tool_calls": []}, CHAT[1]],
        ],
        "messages",
    ),
    "titled.csv": b"Export, March 2024\r\n,\r\nText samples,\r\n" + encode_csv(TEXTS),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_each_format_gives_the_same_documents(read, name):
    assert read(name, EQUIVALENT_FILES[name]) == TEXTS


@pytest.mark.parametrize("name", ["wiki_00", "array.json"])
def test_a_record_may_span_chunks(read, monkeypatch, name):
    for limit, size in (("BATCH_BYTES", 7), ("MAX_UNSPLIT_FILE_BYTES", 1), ("PIECE_BYTES", 1)):
        monkeypatch.setattr(lines, limit, size)
    assert read(name, EQUIVALENT_FILES[name]) == TEXTS


@pytest.mark.parametrize("text", ['{"a": 1}\nand prose', "{braces}", "[1] A note", "a\0b " * 99])
def test_text_that_only_resembles_a_format_stays_text(read, text):
    assert read("a.txt", text.encode()) == [text]


def test_the_format_option_overrides_detection(read):
    assert read("wiki_00", ARTICLES.encode(), format="text") == [ARTICLES]
    assert read("a.txt", encode_csv(TEXTS), format="csv") == TEXTS


@pytest.mark.parametrize(
    "encode", [encode_jsonl, encode_json, encode_csv, encode_parquet, encode_arrow]
)
def test_a_non_default_column_requires_the_text_column_option(read, encode):
    name = "a.csv" if encode is encode_csv else "data"
    with pytest.raises(InputError, match=r"'content'.*--text-column"):
        read(name, encode(TEXTS, "content"))
    assert read(name, encode(TEXTS, "content"), text_column="content") == TEXTS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("name", ["wiki_00", "a.csv"])
def test_a_non_default_encoding_requires_the_encoding_option(read, name, encoding):
    content = (ARTICLES if name == "wiki_00" else encode_csv(TEXTS).decode()).encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(name, content)
    assert read(name, content, encoding=encoding) == TEXTS


def test_a_wrong_or_unknown_encoding_is_rejected(read):
    with pytest.raises(InputError, match="line 2: not cp1252"):
        read("a.txt", b"a\n\x81", encoding="cp1252")
    with pytest.raises(InputError, match="utf-16-le"):
        read("a.txt", "abc".encode("utf-16-le"), encoding="utf-16")
    for name in ("klingon", "hex"):
        with pytest.raises(InputError, match="no such encoding"):
            ReaderOptions(encoding=name)


def test_an_explicit_encoding_disables_the_nul_check(read):
    with pytest.raises(InputError, match="line 2: full of NUL"):
        read("a.txt", b"a line\n" + b"\0" * 16 + b"more text " * 9)
    assert read("a.txt", b"\0" * 99, encoding="utf-8") == ["\0" * 99]


@pytest.mark.parametrize(
    ("encoding", "invalid_bytes"),
    [
        ("ascii", "é".encode()),  # valid UTF-8, but not valid in the named encoding
        ("cp1252", b"\x81"),
        ("shift_jis", b"\x81 "),
        ("utf-16-le", b"\0\xd8"),
        ("UTF_32_BE", b"\0\0\xdc\0"),
    ],
)
def test_an_undecodable_line_is_reported_or_skipped(read, encoding, invalid_bytes):
    content = "a\r\n".encode(encoding) + invalid_bytes + "\r\nb".encode(encoding)
    with pytest.raises(InputError, match=f"line 2: not {encoding}"):
        read("a.txt", content, encoding=encoding)
    assert read("a.txt.xz", lzma.compress(content), encoding=encoding, skip_bad=True) == ["a\nb"]


def test_truncated_utf16_is_rejected(read):
    with pytest.raises(InputError, match="near byte 7: cut off or not utf-16"):
        read("a.txt", "abc".encode("utf-16")[:-1], encoding="utf-16")


@pytest.mark.parametrize("name", ["a.txt", "a.parquet", "a.jsonl.gz", "a.zip"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_git_lfs_pointer_is_rejected(read, name, newline):
    with pytest.raises(InputError, match=r"Git LFS pointer .* 52,000 bytes.*git lfs pull"):
        read(name, GIT_LFS_POINTER.replace(b"\n", newline), skip_bad=True)


@pytest.mark.parametrize(
    ("rows", "expected", "warning_kind"),
    [
        (['"Open', "middle", 'shut."'], None, "tsv-unquoted"),
        (['"Hello," she said.', "b"], None, None),
        (['say "a"', '5" disk'], None, None),
        (['"a\nb"', '"c\td"'], ["a\nb", "c\td"], None),
        (['"say ""a"""'], ['say "a"'], "tsv-quoted"),
    ],
)
def test_the_tsv_dialect_is_detected_and_ambiguity_is_reported(
    read, tmp_path, rows, expected, warning_kind
):
    content = "".join(f"1\t{row}\r\n" for row in ["text", *rows]).encode()
    assert read("a.tsv", content) == (expected or rows)
    assert get_warning_counts(tmp_path / "a.tsv") == ({warning_kind: 1} if warning_kind else {})
    if warning_kind:
        other_dialect = ({"tsv-quoted", "tsv-unquoted"} - {warning_kind}).pop()
        assert read("a.tsv", content, format=other_dialect) != (expected or rows)


FILES_WITH_BAD_RECORDS = {
    "a.jsonl": (b'{"text": "a"}\n{"text": "\\ud83d"}\n{"cut\n\xff\n{}\n{"text": "b"}', 4),
    "a.json": (b'[{"text": "a"}, {"text": 1}, {"text": "b"}]', 1),
    "a.csv": (b'id,text\n1,a\n2,x,y\n3,\xff\n4,b\n5,"open\n6,c\n', 4),
    "a.parquet": (encode_parquet([b"a", b"\xff", b"b"]), 1),
    "wiki_00": (b'<doc id="1">\na\n</doc>\n<doc id="2">\nx\n<doc id="3">\nb\n</doc>\n', 1),
}


@pytest.mark.parametrize("name", FILES_WITH_BAD_RECORDS)
def test_bad_records_stop_the_run_or_are_skipped_and_counted(read, tmp_path, name):
    content, bad_record_count = FILES_WITH_BAD_RECORDS[name]
    with pytest.raises(InputError, match="--skip-bad"):
        read(name, content)
    assert read(name, content, skip_bad=True) == ["a", "b"]
    assert get_warning_counts(tmp_path / name, skip_bad=True) == {"skipped": bad_record_count}


def test_skip_bad_drops_single_text_lines_but_never_all_records(read):
    assert read("a.txt", b"a\n\xff\nb", skip_bad=True) == ["a\nb"]
    with pytest.raises(InputError, match=r"Every record was skipped.*line 1: no text column"):
        read("a.jsonl", encode_jsonl(TEXTS, "body"), skip_bad=True)


def test_a_save_to_disk_directory_is_read_without_its_metadata(tmp_path):
    arrow_files = {
        "data-00000-of-00001.arrow": encode_arrow(TEXTS),
        f"cache-{'0' * 16}.arrow": encode_arrow(TEXTS),
    }
    write_files(tmp_path / "train", arrow_files | {"state.json": b"{}", "dataset_info.json": b"{}"})
    write_files(tmp_path, {"dataset_dict.json": b'{"splits": ["train"]}'})
    assert read_all_documents(tmp_path) == TEXTS


def test_a_source_tree_is_read_as_text_without_binary_files(tmp_path):
    texts = {"a.py": b"a", "b.so": b"b", "package.json": b'{"name": "c"}', "ts.json": b"{ // d\n}"}
    write_files(
        tmp_path, texts | {"logo.PNG": b"\x89PNG", "node_modules/x/e.js": b"e", "f.bin": b"\xff"}
    )
    with pytest.raises(InputError, match=r"f\.bin.*--exclude"):
        read_all_documents(tmp_path)
    exclude = ("node_modules/", "*.bin")
    assert read_all_documents(tmp_path, exclude=exclude) == [
        text.decode() for text in texts.values()
    ]
    assert get_warning_counts(tmp_path, exclude=exclude) == {"not_text": 1, "json_as_text": 2}


def test_json_without_a_text_column_is_rejected_outside_a_source_tree(tmp_path):
    write_files(
        tmp_path, {"a.json": b'{"body": "a"}', "b.json": b'{"body": "b"}', "notes.txt": b"c"}
    )
    with pytest.raises(InputError, match="--text-column"):
        read_all_documents(tmp_path)
    assert read_all_documents(tmp_path, text_column="body") == ["a", "b", "c"]


def read_weighted_rows(reader):
    return [
        row
        for documents, counts in map(unpack_batch, reader.iter_batches())
        for row in zip(documents.to_pylist(), counts.tolist(), strict=True)
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b"Text;N\r\n a;3,0\r\n;\r\nx;0\r\n ; 12 \r\n"),
        ("a.jsonl", b'{"text": " a", "n": 3.0}\n{"text": "x", "n": 0}\n{"text": " ", "n": "12"}'),
    ],
)
def test_any_table_can_be_weighted(tmp_path, name, content):
    write_files(tmp_path, {name: content})
    reader = CorpusReader([tmp_path], ReaderOptions(count_column="n"))
    assert read_weighted_rows(reader) == [(" a", 3), (" ", 12)]


@pytest.mark.parametrize("count", ["1.000", '"1,000"', "-1", "2.5", "", "1.2E+07", "9" * 16])
def test_a_count_that_is_not_an_unambiguous_integer_in_range_is_rejected(read, count):
    with pytest.raises(InputError, match=r"line 2: the count .* is not a whole number"):
        read("a.csv", f"text,n\na,{count}\n".encode(), count_column="n")


def test_a_totals_row_is_rejected(read):
    with pytest.raises(InputError, match="the total of those above"):
        read("a.csv", b"text,n\na,2\nb,3\nTotal,5\n", count_column="n")


def test_counts_are_never_silently_ignored(read, tmp_path):
    with pytest.raises(InputError, match=r"--count-column count .* --text-column text"):
        read("a.csv", b"text,count\na,2\n")
    assert read("a.csv", b"text,count\na,2\n", text_column="text") == ["a"]
    with pytest.raises(InputError, match="no single freq column"):
        read("a.parquet", encode_parquet(TEXTS), count_column="freq")
    write_files(tmp_path, {"a.txt": b"a"})
    with pytest.raises(InputError, match="--count-column needs a table"):
        CorpusFiles.from_paths([tmp_path / "a.txt"], ReaderOptions(count_column="n"))


@pytest.mark.parametrize("name", ["dump.zst", "array.json", "train.csv.001", "part-00000"])
def test_held_out_files_need_no_counts_and_are_excluded_from_training(tmp_path, name):
    write_files(tmp_path, {"counts.csv": b"text,n\na,2\n", name: EQUIVALENT_FILES[name]})
    train, held_out = CorpusFiles.from_paths(
        [tmp_path], ReaderOptions(count_column="n"), [tmp_path / name]
    )
    assert read_weighted_rows(train) == [("a", 2)]
    assert [batch.to_pylist() for batch in held_out.iter_batches()] == [TEXTS]
