"""Structured data is detected by content, and is either parsed or rejected."""

import io
import json
import tarfile

import pytest

from tests.data.files import compress_gzip, encode_csv, encode_jsonl, read_all_documents
from tokclaims.data.readers import lines
from tokclaims.errors import InputError

TEXTS = ['Café, "one"\n\nand a line', "two"]


def build_warc_record(body, record_type="conversion"):
    header = f"WARC/1.0\r\nWARC-Type: {record_type}\r\nContent-Length: {len(body)}\r\n\r\n"
    return header.encode() + body + b"\r\n\r\n"


@pytest.mark.parametrize("chunk_size", [4_000_000, 7])
def test_a_wet_file_gives_the_bodies_of_its_records(read, monkeypatch, chunk_size):
    monkeypatch.setattr(lines, "BATCH_BYTES", chunk_size)
    texts = [*TEXTS, build_warc_record(b"a page about WARC").decode()]
    records = [build_warc_record(b"isPartOf: crawl", "warcinfo"), build_warc_record(b"")]
    records += [build_warc_record(text.encode()) for text in texts]
    assert read("a.warc.wet.gz", b"".join(map(compress_gzip, records))) == texts
    assert read("a", b"".join(records)) == texts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (build_warc_record(b"HTTP/1.1 200 OK", "response"), "WARC record of type 'response'"),
        (build_warc_record(b"truncated")[:-7], "not a complete WARC record"),
        (build_warc_record(b"a").replace(b"Content-Length", b"Size"), "not a complete WARC"),
        (build_warc_record(b"\xff"), "not UTF-8"),
    ],
)
def test_other_warc_records_are_rejected(read, content, message):
    with pytest.raises(InputError, match=f"record 2: .*{message}"):
        read("a.warc", build_warc_record(b"a") + content)


def build_tar_archive():
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return output.getvalue()


UNSUPPORTED_FILES = {
    "MediaWiki": b'<mediawiki xmlns="x">\n<page><text>a</text></page></mediawiki>',
    "TMX": b'<?xml version="1.0"?>\n<!DOCTYPE tmx>\n<tmx version="1.4"></tmx>',
    "XML": b'<?xml version="1.0"?>\n<corpus><s>a</s></corpus>',
    "CoNLL-U": b"# text = Go\n1\tGo\tgo\tVERB\t_\t_\t0\troot\t_\t_\n",
    "tar archive": build_tar_archive(),
    "Python dicts": b"{'text': 'a'}\n{'text': 'b'}\n",
    "no text column": b'{"cells": [{"source": ["a"]}]}',
}


@pytest.mark.parametrize("description", UNSUPPORTED_FILES)
def test_structured_data_without_a_reader_is_rejected(read, description):
    with pytest.raises(InputError, match=f"{description}.*--format text"):
        read("data", UNSUPPORTED_FILES[description])


@pytest.mark.parametrize("name", ["data", "export.txt"])
@pytest.mark.parametrize(
    "content", [encode_csv(TEXTS), encode_csv(TEXTS, delimiter="\t"), json.dumps(TEXTS).encode()]
)
def test_a_table_is_recognised_by_content(read, name, content):
    assert read(name, content) == TEXTS


def test_a_table_without_an_extension_or_a_text_column_is_rejected(read):
    content = encode_csv(TEXTS * 2, "body")
    with pytest.raises(InputError, match=r"no text column among \['id', 'body'\]"):
        read("data", content)
    assert read("data", content, text_column="body") == TEXTS * 2


@pytest.mark.parametrize(
    "text",
    [
        "text\ntexture\ntextile\n",
        "Text, they said\nwas short, and\nplain, too\nso, there\n",
        "Friends,\nRomans,\ncountrymen,\nlisten,\n",
        '["Hello"] she said',
        "a\tb\nc\nd\te\nf\tg\n",
    ],
)
def test_prose_that_resembles_a_table_stays_text(read, text):
    assert read("data", text.encode()) == [text]


def test_json_and_xml_are_read_as_text_only_in_a_source_tree(tmp_path):
    (tmp_path / "a.json").write_text('{"data": [{"context": "a"}]}')
    (tmp_path / "notes.txt").write_text("b")
    with pytest.raises(InputError, match=r"a\.json.*no text column"):
        read_all_documents(tmp_path)
    (tmp_path / "pom.xml").write_text('<?xml version="1.0"?><project/>')
    (tmp_path / "run.py").write_text("c")
    assert read_all_documents(tmp_path) == [path.read_text() for path in sorted(tmp_path.iterdir())]


@pytest.mark.parametrize(
    ("target", "link"), [("0a1b", "train.csv"), ("ffff", "a.csv"), ("train.csv", "latest")]
)
def test_a_link_and_its_target_have_the_format_of_either_name(tmp_path, target, link):
    (tmp_path / target).write_bytes(b"An export\ntext\na\nb\n")  # not recognisable by content
    (tmp_path / link).symlink_to(target)
    for paths in ([tmp_path], [tmp_path / link], [tmp_path / target, tmp_path / link]):
        assert read_all_documents(*paths) == ["a", "b"]


def test_the_hub_cache_is_read_through_its_snapshot(tmp_path):
    files = {"README.md": b"A data set", "a.csv": encode_csv(TEXTS), "b.jsonl": encode_jsonl(["c"])}
    for directory in ("blobs", "refs", "snapshots/0123"):
        (tmp_path / directory).mkdir(parents=True)
    (tmp_path / "refs/main").write_text("0123")
    for index, (name, content) in enumerate(files.items()):
        (tmp_path / f"blobs/{index}").write_bytes(content)
        (tmp_path / "snapshots/0123" / name).symlink_to(f"../../blobs/{index}")
    assert read_all_documents(tmp_path) == [*TEXTS, "c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,text\n1,a\n  \n2,b,c\n3,d\n", "line 4: 3 cells"),
        (b"// exported\n" + encode_jsonl(TEXTS), "line 1: not JSON"),
        (build_warc_record(b"a").replace(b"\r\n", b"\r"), "not a complete WARC record"),
    ],
)
def test_a_bad_line_does_not_turn_structured_data_into_prose(read, content, message):
    with pytest.raises(InputError, match=message):
        read("data", content)


def test_a_table_is_recognised_if_its_first_document_is_long(read):
    text = "A line, with commas, in it.\n" * 2000
    assert read("data", f'text,id\n"{text}",1\n'.encode()) == [text]


def test_a_table_without_an_extension_may_have_a_title_and_a_padded_header(read):
    assert read("data", b"An export\n,\nid, Text \n1,a\n2,b\n3,c\n") == ["a", "b", "c"]
