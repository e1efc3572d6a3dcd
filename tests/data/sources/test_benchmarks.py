import hashlib
import io
import json
import tarfile
import zipfile

import pytest

from tokclaims.data.sources.benchmarks import MinimalPairs
from tokclaims.data.sources.catalogue import BENCHMARK_DIGESTS
from tokclaims.errors import InputError

PAIRS = MinimalPairs(["a 好", "b 好"], ["a 坏", "b 坏"], ["a", "b"])


def iter_members(directory):
    for name in "ba":
        pair = {"sentence_good": f"{name} 好", "sentence_bad": f"{name} 坏", "UID": name}
        yield f"{directory}/{name}.jsonl", json.dumps(pair).encode() + b"\n"
    for metadata_name in (
        f"__MACOSX/{directory}/._a.jsonl",
        f"{directory}/._a.jsonl",
        f"{directory}/.DS_Store",
    ):
        yield metadata_name, b"\0\5\26"


def write_blimp(directory):
    with zipfile.ZipFile(path := directory / "BLiMP.zip", "w") as archive:
        for name, data in iter_members("data"):
            archive.writestr(name, data)
    return path


def write_zhoblimp(directory):
    with tarfile.open(path := directory / "ZhoBLiMP.tar.gz", "w:gz") as archive:
        for name, data in iter_members("ZhoBLiMP"):
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


@pytest.fixture(params=[("blimp", "eng", write_blimp), ("zhoblimp", "cmn", write_zhoblimp)])
def archive(request, upstream, monkeypatch):
    """A small benchmark archive, with its digest substituted for the pinned one."""
    name, language, write_archive = request.param
    (upstream.directory / name).mkdir()
    path = write_archive(upstream.directory / name)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setitem(BENCHMARK_DIGESTS, name, digest)
    return (name, language), path


def test_an_archive_is_verified_and_read_in_place(create_client, upstream, archive, tmp_path):
    benchmark, _ = archive
    for client in (create_client(mirror=upstream.directory), create_client(fetch=True)):
        pairs, origin = client.get_pairs(*benchmark)
        assert (pairs, origin.status) == (PAIRS, "verified")
    assert list(tmp_path.rglob("*.jsonl")) == []


def test_archive_with_a_wrong_digest_is_rejected_and_not_cached(create_client, upstream, archive):
    benchmark, path = archive
    upstream.injected_failures += ["corrupt"]
    with pytest.raises(InputError, match="not the requested content"):
        create_client(fetch=True).get_pairs(*benchmark)
    assert create_client().plan_pairs(*benchmark).state == "to fetch"
    assert create_client(fetch=True).get_pairs(*benchmark)[0] == PAIRS
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="not the published"):
        create_client(mirror=upstream.directory).get_pairs(*benchmark)


def write_multiblimp(upstream, content):
    (upstream.directory / "multiblimp/deu").mkdir(parents=True)
    (upstream.directory / "multiblimp/deu/data.tsv").write_bytes(content)


def test_multiblimp_has_csv_quoting(create_client, upstream):
    write_multiblimp(upstream, b'sen\tx\twrong_sen\tphenomenon\n"""Ja""\tist"\t\tnull\tSV-#\n')
    pairs, origin = create_client(fetch=True).get_pairs("multiblimp", "deu")
    assert pairs == MinimalPairs(['"Ja"\tist'], ["null"], ["SV-#"])
    assert (origin.file, origin.status) == ("deu/data.tsv", "unverified")


@pytest.mark.parametrize(
    "content",
    [b"", b"a\tb\n1\t2\n", b"sen\twrong_sen\tphenomenon\ncut off", b"sen\n\xff\n"],
)
def test_invalid_multiblimp_file_is_reported_with_its_line(create_client, upstream, content):
    write_multiblimp(upstream, content)
    with pytest.raises(InputError, match=r"data\.tsv, line \d"):
        create_client(mirror=upstream.directory).get_pairs("multiblimp", "deu")


def test_unsupported_benchmark_language_is_rejected(create_client):
    with pytest.raises(InputError, match="Choose from eng, deu, spa, tur"):
        create_client().get_pairs("multiblimp", "cmn")
