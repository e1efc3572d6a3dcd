import math
import random
import threading
from functools import partial

import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from tests.upstream import write_fineweb_parquet
from tokclaims.data.sources import authors, transfer
from tokclaims.data.sources.authors import AuthorsSplit
from tokclaims.errors import FetchError, InputError, Unavailable

TEXTS = [f"d{n}" + " word" * (n * 7 % 11) for n in range(300)]
LONG_TEXTS = [text for text in TEXTS if len(text.split()) >= 3]
FILES = ["data/2013/a-0.parquet", "data/2013/a-1.parquet", "data/2014/a-0.parquet"]


def count_tokens(documents):
    return sum(len(document.split()) for document in documents)


def build_spec(**fields):
    defaults = {
        "tokens": count_tokens(LONG_TEXTS[:119]) + 1,
        "minimum_tokens": 3,
        "extra_tokens": 0,
    }
    return AuthorsSplit(**defaults | {"expected_documents": (120, 120)} | fields)


def read_texts(path):
    return pq.read_table(path)["text"].to_pylist()


@pytest.fixture(autouse=True)
def served_files(upstream):
    for index, file in enumerate(FILES):
        write_fineweb_parquet(
            upstream.directory / "fineweb-edu" / file, TEXTS[100 * index : 100 * index + 100]
        )
    write_fineweb_parquet(
        upstream.directory / "fineweb-edu/sample/10BT/0.parquet", ["not this one"]
    )
    tokeniser = Tokenizer(models.WordLevel({"?": 0}, "?"))
    tokeniser.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    (upstream.directory / "gpt2").mkdir()
    tokeniser.save(str(upstream.directory / "gpt2/tokenizer.json"))


@pytest.mark.parametrize("mirrored", [False, True])
def test_split_matches_an_in_memory_shuffle(create_client, upstream, mirrored):
    mirror = upstream.directory if mirrored else None
    spec = build_spec(extra_tokens=count_tokens(LONG_TEXTS[120:200]))
    splits = create_client(not mirrored, mirror).get_split(spec)
    shuffled = LONG_TEXTS[:120]
    random.Random(42).shuffle(shuffled)
    assert read_texts(splits.train) == shuffled[:114]
    assert read_texts(splits.test) == shuffled[117:]
    assert read_texts(splits.later) == LONG_TEXTS[120:200]
    assert splits.document_counts == {"train": 114, "test": 3, "later": 80}
    assert [origin.file for origin in splits.origins] == [*FILES, "tokenizer.json"]
    assert create_client(mirror=mirror).get_split(spec) == splits
    assert create_client(mirror=mirror).plan_split(spec) == ("cached", 0)


def test_non_english_split_reads_only_the_train_directory(create_client, upstream):
    write_fineweb_parquet(
        upstream.directory / "fineweb-2/data/tur_Latn/train/000_00000.parquet", TEXTS
    )
    write_fineweb_parquet(
        upstream.directory / "fineweb-2/data/tur_Latn/test/000_00000.parquet", ["x y z"] * 9
    )
    splits = create_client(fetch=True).get_split(build_spec(language="tur"))
    assert {*read_texts(splits.train), *read_texts(splits.test)} < set(LONG_TEXTS[:120])
    assert splits.document_counts["train"] == 114


def test_wrong_document_count_is_rejected_without_discarding_the_download(create_client, upstream):
    with pytest.raises(InputError, match="120 documents where 121 to 140"):
        create_client(fetch=True).get_split(build_spec(expected_documents=(121, 140)))
    upstream.responses.clear()
    assert create_client(fetch=True).get_split(build_spec()).document_counts["test"] == 3
    assert not any(".parquet" in response.path for response in upstream.responses)
    with pytest.raises(InputError, match="120 documents where 1 to 119"):
        create_client().get_split(build_spec(expected_documents=(1, 119)))


def test_the_english_count_is_exact():
    low, high = AuthorsSplit().expected_documents
    assert low == high
    assert int(0.95 * low) == 1_800_578  # the training set size that the authors report


def test_wrong_first_training_document_is_rejected(create_client, monkeypatch):
    shuffled = LONG_TEXTS[:120]
    random.Random(42).shuffle(shuffled)
    monkeypatch.setitem(authors._EXPECTED_DOCUMENT_COUNTS, "eng", (120, 120))
    with pytest.raises(InputError, match="not \"London's Natural History"):
        create_client(fetch=True).get_split(build_spec())
    with monkeypatch.context() as patch:
        patch.setattr(authors, "FIRST_ENGLISH_DOCUMENT_PREFIX", shuffled[0])
        assert read_texts(create_client(fetch=True).get_split(build_spec()).train) == shuffled[:114]
    with pytest.raises(InputError, match="first training document"):
        create_client().get_split(build_spec())  # from the cache
    assert (
        create_client().get_split(build_spec(expected_documents=(1, 999))).document_counts["train"]
        == 114
    )


def test_listing_is_retried_after_transient_failures(create_client, upstream):
    upstream.injected_failures += ["truncate", 429, None, "disconnect", "truncate"]
    assert create_client(fetch=True).get_split(build_spec()).document_counts["train"] == 114


def test_a_listing_is_retried_for_minutes(upstream):
    upstream.start_outage(300)
    assert authors.list_upstream_files(build_spec()) == FILES
    upstream.start_outage(math.inf)
    with pytest.raises(FetchError, match="fineweb-edu/data"):
        authors.list_upstream_files(build_spec())
    assert 600 < upstream.clock() < 700


def test_a_stalled_listing_times_out_and_is_retried(upstream, monkeypatch):
    monkeypatch.setattr(transfer, "TIMEOUT", 0.5)
    finished = threading.Event()
    upstream.injected_failures += [partial(finished.wait, 20)]
    assert authors.list_upstream_files(build_spec()) == FILES
    finished.set()
    assert upstream.clock() >= 4  # the first retry's delay


def test_a_partial_mirror_is_completed_only_by_fetching(create_client, upstream, tmp_path):
    mirror = tmp_path / "mirror"
    write_fineweb_parquet(mirror / "fineweb-edu" / FILES[0], TEXTS[:100])
    (mirror / "gpt2").symlink_to(upstream.directory / "gpt2")
    with pytest.raises(Unavailable, match="needs FineWeb-Edu"):
        create_client(mirror=mirror).get_split(build_spec())
    assert upstream.responses == []
    assert create_client(True, mirror).get_split(build_spec()).document_counts["train"] == 114
    assert not any(FILES[0] in response.path for response in upstream.responses)


def test_token_budget_larger_than_the_data_set_is_rejected(create_client):
    with pytest.raises(InputError, match="too little eng text"):
        create_client(fetch=True).get_split(build_spec(tokens=10**6))


@pytest.mark.parametrize(
    ("language", "budget", "test_documents"),
    [
        ("eng", 2e9, 47_384),
        ("deu", 2.5e9, 54_969),
        ("spa", 2.5e9, 54_489),
        ("tur", 2.5e9, 41_986),
        ("cmn", 2.5e9, 21_595),
    ],
)
def test_the_defaults_give_the_papers_test_sets(create_client, language, budget, test_documents):
    spec = AuthorsSplit(language=language)
    assert spec.tokens == budget
    assert {n - int(0.975 * n) for n in spec.expected_documents} == {test_documents}
    assert create_client().plan_split(spec).bytes_to_fetch > budget
