"""A response that is not the requested file is never cached, for any source."""

import re

import pytest
from tokenizers import Tokenizer, models

from tests.fake_catalogue import substitute_catalogue
from tests.upstream import SIGN_IN_PAGE, write_fineweb_parquet
from tokclaims.data.sources import catalogue
from tokclaims.data.sources.authors import AuthorsSplit, list_upstream_files
from tokclaims.data.sources.resolver import SourceResolver
from tokclaims.data.sources.windows import Window, get_window
from tokclaims.errors import FetchError, InputError, Unavailable

TOKENISER = Tokenizer(models.WordLevel({"?": 0}, "?")).to_str().encode()
FILES = {
    "released": (lambda: catalogue.get_released_file("bpe", "8k"), TOKENISER),
    "gpt2": (catalogue.get_gpt2_file, TOKENISER),
    "multiblimp": (
        lambda: catalogue.get_pairs_file("multiblimp", "deu"),
        b"sen\twrong_sen\tphenomenon\na\tb\tc\n",
    ),
}


@pytest.fixture(params=FILES)
def served_file(request, upstream):
    get_file, content = FILES[request.param]
    path = upstream.directory / request.param / get_file().name
    path.parent.mkdir(parents=True)
    path.write_bytes(content)
    with substitute_catalogue(upstream.environment):
        yield get_file(), content


def create_resolver(tmp_path, fetch=True, mirror=None):
    return SourceResolver(tmp_path / "cache", mirror, fetch)


def find_cached_sign_in_pages(tmp_path):
    paths = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    return [path for path in paths if SIGN_IN_PAGE in path.read_bytes()]


def test_sign_in_page_is_not_cached(served_file, upstream, tmp_path):
    file, content = served_file
    resolver = create_resolver(tmp_path)
    upstream.injected_failures += ["sign-in"]
    with pytest.raises(FetchError, match="sign-in page"):
        resolver.resolve_file(file)
    assert find_cached_sign_in_pages(tmp_path) == []
    assert resolver.plan_file(file).state == "to fetch"
    assert resolver.resolve_file(file)[0].read_bytes() == content


def test_invalid_file_in_the_cache_is_fetched_again(served_file, upstream, tmp_path, monkeypatch):
    file, content = served_file
    upstream.injected_failures += ["sign-in"]
    with monkeypatch.context() as patch:
        patch.setattr("tokclaims.data.sources.resolver.is_valid_copy", lambda *_: True)
        create_resolver(tmp_path).resolve_file(file._replace(sha256=None))
    assert len(find_cached_sign_in_pages(tmp_path)) == 1
    assert create_resolver(tmp_path).plan_file(file).state == "to fetch"
    with pytest.raises(Unavailable):
        create_resolver(tmp_path, fetch=False).resolve_file(file)
    assert create_resolver(tmp_path).resolve_file(file)[0].read_bytes() == content


@pytest.mark.parametrize("valid_response_count", [0, 1])
def test_sign_in_page_is_not_cached_as_a_byte_range(valid_response_count, upstream, tmp_path):
    write_fineweb_parquet(upstream.directory / "fineweb-edu/a.parquet", ["text"])
    upstream.injected_failures += [None] * valid_response_count + ["sign-in"]
    window = Window(source="fineweb-edu", file="a.parquet", documents=1)
    with pytest.raises(FetchError, match="sign-in page"):
        get_window(create_resolver(tmp_path), window)
    assert find_cached_sign_in_pages(tmp_path) == []


def test_sign_in_page_is_not_parsed_as_a_listing(upstream):
    write_fineweb_parquet(upstream.directory / "fineweb-edu/data/a.parquet", ["text"])
    upstream.injected_failures += ["sign-in"]
    with pytest.raises(FetchError, match="sign-in page"):
        list_upstream_files(AuthorsSplit())


def test_released_files_have_distinct_digests():
    digests = {file.sha256 for file in catalogue.RELEASED_FILES.values()}
    assert len(digests) == 26
    assert all(re.fullmatch("[0-9a-f]{64}", digest) for digest in digests)


def test_modified_copy_of_a_released_file_is_rejected(tmp_path):
    file = catalogue.get_released_file("bpe", "8k")
    path = tmp_path / "released" / file.name
    path.parent.mkdir(parents=True)
    path.write_bytes(TOKENISER)
    with pytest.raises(InputError, match=f"not the published {file.sha256}"):
        create_resolver(tmp_path, mirror=tmp_path).resolve_file(file)
