import sys
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reference import pretokenise_with_library
from tests.texts import adversarial_text, count_documents, read_speeches
from tokclaims.data.documents import build_string_array, get_buffers, iter_document_batches
from tokclaims.data.pretokens.alphabet import to_byte_level
from tokclaims.data.pretokens.counts import PretokenCounts, count_pretokens, merge_counts
from tokclaims.data.pretokens.pretokeniser import pretokenise
from tokclaims.errors import InputError


def split_pretokens(documents):
    batch = build_string_array(document.encode() for document in documents)
    text, offsets, _ = pretokenise(*get_buffers(batch))
    return [to_byte_level(text[start:stop].tobytes()) for start, stop in pairwise(offsets)]


def split_with_library(documents):
    return [pretoken for document in documents for pretoken in pretokenise_with_library(document)]


@settings(max_examples=1500)
@given(st.lists(adversarial_text, min_size=1, max_size=3))
def test_pretokens_match_the_library(documents):
    assert split_pretokens(documents) == split_with_library(documents)


def test_character_classes_and_normalisation_match_the_library():
    code_points = [
        *range(0xD800),
        *range(0xE000, 0x32400),
        *range(0xE0000, 0xE0200),
        sys.maxunicode,
    ]
    documents = [
        "".join(f"a{chr(point)}1{chr(point)} " for point in code_points[n : n + 500])
        for n in range(0, len(code_points), 500)
    ]
    assert split_pretokens(documents) == split_with_library(documents)


def test_a_combining_mark_does_not_join_a_special_token():
    assert split_pretokens(["e\u0301<|endoftext|>\u0338"]) == [
        to_byte_level("é".encode()),
        "<|endoftext|>",
        to_byte_level("\u0338".encode()),
    ]


def test_counts_match_the_library_and_raw_bytes_precede_normalisation():
    documents = [
        *read_speeches(0, 12),
        "Cafe\u0301 " + "x" * 70_000,
        " ".join(f"{'y' * 20}{n:x}" for n in range(9000)),
    ]
    pretokens = count_documents(documents)
    actual = {to_byte_level(pretoken): count for pretoken, count in pretokens.as_dict().items()}
    assert actual == Counter(split_with_library(documents))
    assert pretokens.raw_bytes == sum(len(document.encode()) for document in documents)


def test_stored_counts_do_not_depend_on_threads_or_order(monkeypatch):
    documents = [text.encode() for text in read_speeches(0, 20)]
    dumps = set()
    for thread_count, step in (("1", 1), ("3", 1), ("2", -1)):
        monkeypatch.setenv("TOKCLAIMS_THREADS", thread_count)
        dumps.add(count_pretokens(iter_document_batches(documents[::step], 10_000)).to_bytes())
    (dump,) = dumps
    expected = count_documents(read_speeches(0, 20))
    assert PretokenCounts.from_bytes(dump).as_dict() == expected.as_dict()


def test_counts_do_not_overflow_at_32_bits():
    part = PretokenCounts.from_dict({b" the": 2**32 - 1, b"\0": 1})
    assert merge_counts([part, part]).as_dict() == {b" the": 2**33 - 2, b"\0": 2}


def test_special_tokens_are_counted_separately():
    pretokens = count_documents(["a<|endoftext|>b<|endoftext|><|padding|><|"])
    assert pretokens.get_special_token_counts() == {"<|endoftext|>": 2, "<|padding|>": 1}
    assert set(pretokens.drop_special_tokens().as_dict()) == {b"a", b"b", b"<|"}
    assert np.sum(pretokens.counts) == 6


def test_reader_error_propagates_from_the_worker_threads():
    def iter_batches():
        yield build_string_array([b"text"])
        raise InputError("truncated")

    with pytest.raises(InputError, match="truncated"):
        count_pretokens(iter_batches())
