import random

import pyarrow.parquet as pq
import pytest
from pydantic import ValidationError

from tests.texts import read_batches
from tests.upstream import write_fineweb_parquet
from tokclaims.data.sources.windows import Window
from tokclaims.errors import FetchError, InputError, Unavailable

FILE = "data/CC-MAIN-2013-20/train-00013-of-00014.parquet"
TEXTS = [f"é\r\n{random.Random(n).randbytes(4998).hex()}" for n in range(200)]  # 10 kB each


@pytest.fixture(autouse=True)
def served_path(upstream):
    write_fineweb_parquet(path := upstream.directory / "fineweb-edu" / FILE, TEXTS)
    return path


def build_window(**fields):
    return Window(**{"source": "fineweb-edu", "file": FILE} | fields)


def read_texts(path):
    return [text for batch in read_batches([path]) for text in batch.to_pylist()]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"documents": 1}, slice(0, 1)),
        ({"skip": 10, "documents": 10}, slice(10, 20)),
        ({"skip": 95, "documents": 17}, slice(95, 112)),
        ({"skip": 199, "documents": 1}, slice(199, 200)),
        ({"skip": 7, "megabytes": 0.05}, slice(7, 12)),
        ({"skip": 7, "megabytes": 0.051}, slice(7, 13)),
    ],
)
def test_fetched_and_mirrored_windows_agree(create_client, upstream, fields, expected):
    fetched, origin = create_client(fetch=True).get_window(build_window(**fields))
    mirrored, mirrored_origin = create_client(mirror=upstream.directory).get_window(
        build_window(**fields)
    )
    assert fetched != mirrored
    assert read_texts(fetched) == read_texts(mirrored) == TEXTS[expected]
    assert origin == mirrored_origin == ("fineweb-edu", FILE, origin.sha256, "unverified")
    assert create_client().get_window(build_window(**fields)) == (fetched, origin)


def test_only_the_needed_row_groups_are_fetched(create_client, upstream, served_path):
    create_client(fetch=True).get_window(build_window(skip=100, documents=20))
    footer_bytes = 65_536  # Arrow's initial read from the end of the file
    assert upstream.bytes_sent < footer_bytes + served_path.stat().st_size * 2.5 / 20


def test_a_window_resumes_by_row_group(create_client, upstream, served_path):
    upstream.injected_failures += [None, "truncate", 429, None, None, None] + [503] * 50
    with pytest.raises(FetchError, match="HTTP 503"):
        create_client(fetch=True).get_window(build_window(documents=30))
    upstream.injected_failures.clear()
    upstream.responses.clear()
    path, _ = create_client(fetch=True).get_window(build_window(documents=30))
    assert read_texts(path) == TEXTS[:30]
    third_row_group = pq.read_metadata(served_path).row_group(2).column(0)
    assert upstream.bytes_sent == third_row_group.total_compressed_size


def test_server_without_range_support_is_reported(create_client, upstream):
    upstream.supports_ranges = False
    with pytest.raises(FetchError, match="byte ranges"):
        create_client(fetch=True).get_window(build_window(documents=5))


def test_corrupt_byte_ranges_are_not_cached(create_client, upstream):
    upstream.injected_failures += [None, "corrupt"]
    with pytest.raises(InputError, match="Fetch it again"):
        create_client(fetch=True).get_window(build_window(documents=5))
    assert (
        read_texts(create_client(fetch=True).get_window(build_window(documents=5))[0]) == TEXTS[:5]
    )


def test_editing_the_mirror_invalidates_the_cache(create_client, upstream, served_path):
    client = create_client(mirror=upstream.directory)
    _, before = client.get_window(build_window(documents=2))
    write_fineweb_parquet(served_path, ["a", "b"])
    path, after = client.get_window(build_window(documents=2))
    assert read_texts(path) == ["a", "b"]
    assert before.sha256 != after.sha256
    served_path.write_bytes(b"not a table")
    with pytest.raises(InputError, match="Replace the mirror's copy"):
        client.get_window(build_window(documents=2))


def test_a_window_past_the_end_is_an_error(create_client):
    with pytest.raises(InputError, match="has 5 documents after its first 195"):
        create_client(fetch=True).get_window(build_window(skip=195, documents=6))


def test_plan_reports_whether_a_window_is_cached_mirrored_or_missing(create_client, upstream):
    assert create_client().plan_window(build_window(megabytes=1)) == ("to fetch", 600_000)
    assert create_client(mirror=upstream.directory).plan_window(build_window(megabytes=1)) == (
        "mirror",
        0,
    )
    with pytest.raises(Unavailable, match="needs FineWeb-Edu"):
        create_client().get_window(build_window(megabytes=1))
    assert upstream.responses == []
    create_client(fetch=True).get_window(build_window(megabytes=1))
    assert create_client().plan_window(build_window(megabytes=1)) == ("cached", 0)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"documents": 1, "megabytes": 1},
        {"documents": 0},
        {"documents": 1, "skip": -1},
        {"documents": 1, "file": "../other.parquet"},
        {"documents": 1, "file": "/other.parquet"},
    ],
)
def test_invalid_window_fields_are_rejected(fields):
    with pytest.raises(ValidationError):
        build_window(**fields)
