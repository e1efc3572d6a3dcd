import hashlib
import random
import re
import tracemalloc
from functools import cache
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.contamination import remove_shared_passages
from tests.texts import adversarial_text, count_documents, read_speeches
from tokclaims.data.documents import iter_document_batches, iter_document_bytes
from tokclaims.data.passages import split_into_passages
from tokclaims.data.splits import SplitLimits, split_corpus, split_with_held_out
from tokclaims.errors import InputError

DOCUMENTS = [f"document {n} ".encode() * (1 + n % 7) for n in range(500)]


def collect_by_rank(batches):
    ranked_documents = [
        (rank, document)
        for batch in batches
        for rank, document in zip(batch.ranks, iter_document_bytes([batch.documents]), strict=True)
    ]
    return [document for _, document in sorted(ranked_documents)]


def split_documents(documents, share=0.2, train_bytes=1e9, held_out_bytes=1e9):
    limits = SplitLimits(share, train_bytes, held_out_bytes)
    result = split_corpus(lambda: iter_document_batches(documents, 5000), limits, collect_by_rank)
    return result._replace(source_batch_indices=())  # they depend on the input order


def count_bytes(documents):
    return sum(map(len, documents))


def test_splits_partition_the_corpus_independently_of_input_order():
    result = split_documents(DOCUMENTS)
    assert sorted(result.train + result.held_out) == sorted(DOCUMENTS)
    assert count_bytes(result.held_out) == pytest.approx(0.2 * count_bytes(DOCUMENTS), abs=100)
    assert not result.in_passages
    assert split_documents(DOCUMENTS[::-1]) == result


def test_duplicates_stay_in_one_split():
    train, held_out, *_ = split_documents(DOCUMENTS * 3)
    assert len(train + held_out) == 1500
    assert not set(train) & set(held_out)


def test_byte_limits_are_met_to_within_one_document():
    train, held_out, *_ = split_documents(DOCUMENTS, train_bytes=5000, held_out_bytes=1000)
    assert 5000 <= count_bytes(train) < 5100
    assert 1000 <= count_bytes(held_out) < 1100


def test_single_document_is_split_at_pretoken_boundaries():
    (speech,) = read_speeches(30, 31)
    result = split_documents([speech.encode()])
    assert result.in_passages
    assert result.held_out
    actual = count_documents(passage.decode() for passage in result.train + result.held_out)
    assert actual.as_dict() == count_documents([speech]).as_dict()


def test_text_without_whitespace_is_split_at_character_boundaries():
    train, held_out, *_ = split_documents(
        ["".join(chr(0x4E00 + n % 997) + "。" * (n % 9 == 0) for n in range(30_000)).encode()]
    )
    assert train
    assert all(passage.decode() for passage in train + held_out)


def test_too_small_a_corpus_is_rejected():
    with pytest.raises(InputError, match="too small"):
        split_documents([b"one line"] * 50)


def generate_lines(count, seed=0):
    rng = random.Random(seed)
    return [rng.randbytes(2 * rng.randrange(20, 90)).hex(" ", 2).encode() for _ in range(count)]


@pytest.mark.parametrize(
    "documents",
    [
        [b"\n".join(generate_lines(3000)), *DOCUMENTS[:10]],
        [b" ".join(generate_lines(3000)), *DOCUMENTS[:10]],
        [b" ".join(generate_lines(4, seed)) for seed in range(12)],
        [b" ".join(generate_lines(9, seed)) for seed in range(4)] * 100,
        [b"N/A"] * 20_000 + DOCUMENTS,
    ],
    ids=["one-large", "one-long-line", "a-dozen", "copies", "a-placeholder"],
)
@pytest.mark.parametrize("share", [0.1, 0.2])
def test_held_out_size_is_within_20_percent_of_the_target(documents, share):
    result = split_documents(documents, share)
    assert count_bytes(result.held_out) == pytest.approx(share * count_bytes(documents), rel=0.2)
    assert count_bytes(result.train + result.held_out) + result.removed_bytes == count_bytes(
        documents
    )


@pytest.mark.parametrize("lines_per_document", [7, 10_000])
@pytest.mark.parametrize("copies", [2, 30])
def test_no_long_line_is_in_both_splits(copies, lines_per_document):
    shuffled = generate_lines(4000 // copies) * copies
    random.Random(0).shuffle(shuffled)
    starts = range(0, len(shuffled), lines_per_document)
    documents = [b"\n".join(shuffled[start : start + lines_per_document]) for start in starts]
    result = split_documents(documents)
    train_lines, held_out_lines = (
        {line for document in split for line in document.split(b"\n") if line}
        for split in (result.train, result.held_out)
    )
    assert held_out_lines <= set(shuffled)
    assert not train_lines & held_out_lines
    assert count_bytes(result.held_out) == pytest.approx(0.2 * count_bytes(documents), rel=0.2)
    assert (
        result.removed_bytes
        == count_bytes(documents) - count_bytes(result.train + result.held_out)
        > 0
    )


@pytest.mark.parametrize(("length", "is_retained"), [(50, True), (64, False)])
def test_long_repeated_line_is_removed_only_from_the_held_out_text(length, is_retained):
    notice = b"n" * length
    train, held_out, *_ = split_documents(
        [notice + b"\r\n" + b" ".join(generate_lines(5, n)) + b"%d" % n for n in range(200)]
    )
    assert all(document.startswith(notice) for document in train)
    assert {document.startswith(notice) for document in held_out} == {is_retained}


@given(adversarial_text, st.integers(8, 40))
def test_passages_are_valid_utf8_and_concatenate_to_the_document(text, length):
    assert (
        "".join(passage.decode() for passage in split_into_passages(text.encode(), length)) == text
    )


def test_corpus_that_changes_between_passes_is_rejected():
    passes = iter([DOCUMENTS, DOCUMENTS[1:]])
    with pytest.raises(InputError, match="changed while"):
        split_corpus(
            lambda: iter_document_batches(next(passes)), SplitLimits(0.2, 1e9, 1e9), collect_by_rank
        )


@cache
def compile_passage_pattern(length):
    full_lines = rb".{1,%d}(?<=\S)(?=[ \t\r]*\n|\s*\Z)" % length
    full_words = rb".{1,%d}\s{0,%d}\S{1,%d}(?!\S)" % (length, length, length)
    full_characters = rb".{1,%d}[\x80-\xbf]*" % length
    alternatives = b"|".join([full_lines, full_words, full_characters])
    return re.compile(rb"\s{0,%d}(?:%s)(?:\s{1,%d}\Z)?" % (length, alternatives, length), re.DOTALL)


def test_passages_match_a_reference_regular_expression():
    rng = random.Random(0)
    fragments = [" ", " ", "\n", "\r", "\t", "\f", "a", "bc", "é世", "x" * 9, " " * 9]
    for _ in range(20_000):
        text = "".join(rng.choices(rng.sample(fragments, 4), k=rng.randrange(30))).encode()
        length = rng.randrange(8, 12)
        assert split_into_passages(text, length) == compile_passage_pattern(length).findall(text)


def sort_by_digest(documents):
    return sorted(documents, key=lambda document: hashlib.sha256(document).digest())


@pytest.mark.parametrize("seed", range(6))
def test_split_matches_an_in_memory_reference(seed):
    rng = random.Random(seed)
    pool = generate_lines([60, 120, 2000][seed % 3], seed)
    endings = [b"\n", b"\r\n", b" \r"]
    documents = [
        b"".join(line + rng.choice(endings) for line in rng.sample(pool, 2)) for _ in range(60)
    ]
    ordered = sort_by_digest(documents)
    target_bytes = 6000

    @cache
    def get_held_out(count):
        return remove_shared_passages(ordered[:count], ordered[count:])

    counts = range(len(ordered))
    held_out_count = next(count for count in counts if count_bytes(ordered[:count]) >= target_bytes)
    if count_bytes(get_held_out(held_out_count)) < 0.8 * target_bytes:
        held_out_count = min(
            counts, key=lambda count: abs(count_bytes(get_held_out(count)) - target_bytes)
        )
    result = split_documents(documents, held_out_bytes=target_bytes)
    assert result.train == ordered[held_out_count:]
    assert result.held_out == get_held_out(held_out_count)


def test_peak_memory_is_a_small_fraction_of_the_corpus_size():
    def read_batches():
        return iter_document_batches((b"%d," % n * 2000 for n in range(10_000, 14_000)), 200_000)

    split_documents(DOCUMENTS)  # compiles the kernels before memory is traced
    tracemalloc.start()
    result = split_corpus(
        read_batches,
        SplitLimits(0.1, inf, 200_000),
        lambda batches: sum(len(b.ranks) for b in batches),
    )
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.train + len(result.held_out) == 4000
    assert peak < 48e6 / 10


def split_explicitly(corpus, held_out, train_bytes=inf, held_out_bytes=inf):
    limits = SplitLimits(0.2, train_bytes, held_out_bytes)
    return split_with_held_out(
        lambda: iter_document_batches(corpus),
        lambda: iter_document_batches(held_out),
        limits,
        collect_by_rank,
    )


def test_explicit_held_out_text_loses_only_shared_passages():
    a, b, c = generate_lines(3)
    result = split_explicitly(
        [b"short", a + b"\nx"], [b"short", b"other", b + b"\n " + a + b"\r\n" + c]
    )
    assert sorted(result.train) == sorted([b"short", a + b"\nx"])
    assert sorted(result.held_out) == sorted([b"other", b + b"\r\n" + c])
    assert result.removed_bytes == len(b"short" + b"\n " + a)
    with pytest.raises(InputError, match="All of the held-out text is also in the corpus"):
        split_explicitly(DOCUMENTS, DOCUMENTS[:9])


def test_explicit_splits_respect_the_byte_limits():
    train, held_out, *_ = split_explicitly(
        DOCUMENTS[:300], DOCUMENTS[300:], train_bytes=5000, held_out_bytes=1000
    )
    assert train == sort_by_digest(DOCUMENTS[:300])[: len(train)]
    assert held_out == sort_by_digest(DOCUMENTS[300:])[: len(held_out)]
    assert (count_bytes(train) // 100, count_bytes(held_out) // 100) == (50, 10)
