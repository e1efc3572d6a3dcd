import hashlib
import random
import subprocess
import sys

import pytest
from tokenizers import Tokenizer

from tests.fake_catalogue import substitute_catalogue
from tokclaims.data.sources import catalogue
from tokclaims.data.sources.catalogue import Origin, list_default_corpus_files
from tokclaims.data.sources.resolver import SourceResolver
from tokclaims.data.sources.transfer import RemoteFile
from tokclaims.errors import FetchError, InputError, Unavailable

CONTENT = random.Random(0).randbytes(1_000_000)
DIGEST = hashlib.sha256(CONTENT).hexdigest()
FILE = "bottomupll-exact-8k/tokenizer.json"


@pytest.fixture(autouse=True)
def served_file(upstream):
    path = upstream.directory / "released" / FILE
    path.parent.mkdir(parents=True)
    path.write_bytes(CONTENT)
    with substitute_catalogue(upstream.environment):
        yield


def read_released_file(client):
    return client.get_released("bottomupll", "8k")[0].read_bytes()


def test_no_request_is_sent_without_fetch(create_client, upstream, tmp_path):
    messages = set()
    for method, size in [("bottomupll", "8k"), ("unigramlm", "multi-128k")]:
        with pytest.raises(Unavailable, match="--fetch") as error:
            create_client().get_released(method, size)
        messages.add(str(error.value))
    assert len(messages) == 1
    assert str(tmp_path) not in messages.pop()
    assert create_client(fetch=True).plan_released("bottomupll", "8k").state == "to fetch"
    assert upstream.responses == []
    assert not (tmp_path / "cache").exists()


def test_a_fetched_file_serves_later_offline_runs(create_client, upstream):
    path, origin = create_client(fetch=True).get_released("bottomupll", "8k")
    assert path.read_bytes() == CONTENT
    assert origin == Origin("released", FILE, DIGEST, "verified")
    upstream.responses.clear()
    assert create_client().get_released("bottomupll", "8k") == (path, origin)
    assert create_client(fetch=True).get_released("bottomupll", "8k") == (path, origin)
    assert create_client().plan_released("bottomupll", "8k") == ("cached", 0)
    assert upstream.responses == []


def test_cache_is_keyed_by_endpoint(create_client, upstream, monkeypatch):
    read_released_file(create_client(fetch=True))
    monkeypatch.setenv("TOKCLAIMS_GITHUB_ENDPOINT", upstream.addresses["storage"])
    with pytest.raises(Unavailable):
        read_released_file(create_client())


def test_official_urls_and_origin_statuses(monkeypatch):
    monkeypatch.delenv("TOKCLAIMS_GITHUB_ENDPOINT")
    monkeypatch.delenv("HF_ENDPOINT")
    released = catalogue.SOURCES["released"]
    fineweb_edu = catalogue.SOURCES["fineweb-edu"]
    assert released.build_url(FILE) == (
        "https://raw.githubusercontent.com/Ahmetcanyvz/comp-vs-like/"
        f"e4119ab00fe5729c04da867240d65ad53511de23/tokenizers/{FILE}"
    )
    assert fineweb_edu.build_url("data/a.parquet") == (
        "https://huggingface.co/datasets/HuggingFaceFW/fineweb-edu/resolve/"
        "87f09149ef4734204d70ed1d046ddc9ca3f2b8f9/data/a.parquet"
    )
    assert fineweb_edu.build_origin("data/a.parquet", DIGEST, mirrored=False).status == "pinned"
    assert fineweb_edu.build_origin("data/a.parquet", DIGEST, mirrored=True).status == "unverified"


def test_a_mirror_is_read_in_place(create_client, upstream):
    client = create_client(fetch=True, mirror=upstream.directory)
    path, origin = client.get_released("bottomupll", "8k")
    assert path == upstream.directory / "released" / FILE
    assert origin == Origin("released", FILE, DIGEST, "verified")
    assert client.plan_released("bottomupll", "8k") == ("mirror", 0)
    assert upstream.responses == []


def test_nonexistent_mirror_is_rejected(create_client, tmp_path):
    with pytest.raises(InputError, match="TOKCLAIMS_MIRROR"):
        create_client(mirror=tmp_path / "mirorr")


@pytest.mark.parametrize("failure", [429, 500, 503, "truncate", "disconnect"])
def test_transient_failures_are_retried(create_client, upstream, failure):
    upstream.injected_failures += [failure] * 7
    assert read_released_file(create_client(fetch=True)) == CONTENT
    assert upstream.injected_failures == []


@pytest.mark.parametrize(
    ("failure", "cause"), [(503, "HTTP 503"), ("truncate", "RemoteProtocolError")]
)
def test_retries_stop_after_about_six_minutes(create_client, upstream, failure, cause):
    upstream.injected_failures += [failure] * 50
    with pytest.raises(FetchError, match=rf"released/{FILE} \(GitHub: {cause}\)"):
        read_released_file(create_client(fetch=True))
    assert 300 < upstream.clock() < 400
    assert create_client().plan_released("bottomupll", "8k").state == "to fetch"


def test_hub_offline_mode_blocks_only_the_hub(create_client, upstream, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert read_released_file(create_client(fetch=True)) == CONTENT
    with pytest.raises(FetchError, match="HF_HUB_OFFLINE is set"):
        create_client(fetch=True).get_pairs("multiblimp", "deu")
    assert {response.host for response in upstream.responses} == {"github"}


def test_http_404_is_not_retried(create_client, upstream):
    with pytest.raises(FetchError, match="HTTP 404"):
        create_client(fetch=True).get_released("bpe", "8k")
    assert upstream.clock() == 0


@pytest.mark.parametrize("name", ["tokenizer.json", "receipt"])
@pytest.mark.parametrize("corrupt_data", [lambda data: data[:-1], lambda data: data[:-1] + b"?"])
def test_corrupt_cache_file_is_detected_and_fetched_again(create_client, name, corrupt_data):
    path = create_client(fetch=True).get_released("bottomupll", "8k")[0].with_name(name)
    path.write_bytes(corrupt_data(path.read_bytes()))
    with pytest.raises(Unavailable):
        read_released_file(create_client())
    assert read_released_file(create_client(fetch=True)) == CONTENT


def test_two_processes_fetch_once(upstream, tmp_path):
    script = (
        "import sys, pathlib; from tokclaims.data.sources import resolver, catalogue\n"
        "sources = resolver.SourceResolver(pathlib.Path(sys.argv[1]), None, True)\n"
        f"file = catalogue.get_released_file('bottomupll', '8k')._replace(sha256='{DIGEST}')\n"
        "print('ready', flush=True); input()\n"
        "print(sources.resolve_file(file)[1].sha256)"
    )
    command = [sys.executable, "-c", script, tmp_path / "cache"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen(command, **pipes) for _ in range(2)]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 2
    for process in processes:
        print(file=process.stdin, flush=True)
    assert [process.communicate()[0].strip() for process in processes] == [DIGEST] * 2
    assert upstream.bytes_sent == len(CONTENT)


def test_an_unknown_name_lists_the_choices(create_client):
    with pytest.raises(InputError, match="8k, 32k, 128k, multi-128k"):
        create_client().get_released("bpe", "16k")


def test_the_default_corpus_needs_no_heavy_import():
    assert sum(path.stat().st_size for path in list_default_corpus_files()) == pytest.approx(
        12.2e6, rel=0.01
    )
    script = (
        "import sys, tokclaims.data.sources.catalogue as s; s.list_default_corpus_files()\n"
        "print({'pandas', 'huggingface_hub', 'tokenizers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.hub
def test_the_real_hub_serves_the_pinned_file_whole_and_by_range(tmp_path, monkeypatch):
    monkeypatch.undo()  # removes the fake endpoints
    file = catalogue.get_gpt2_file()
    path, origin = SourceResolver(tmp_path, None, True).resolve_file(file)
    assert Tokenizer.from_file(str(path)).encode("Hello world").ids == [15496, 995]
    assert origin.status == "pinned"
    with RemoteFile(file.source, file.name, 3, tmp_path / "ranges") as remote:
        remote.seek(-5000, 2)
        assert remote.read(1000) == path.read_bytes()[-5000:-4000]
