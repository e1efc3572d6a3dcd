import json
from functools import cache, partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reference import count_tokens_with_library, train_with_library
from tests.texts import FRAGMENTS, adversarial_text, count_documents, read_speeches
from tests.tokenisers.examples import train_example_json
from tokclaims.data.documents import iter_document_batches
from tokclaims.data.pretokens.config import PATTERNS
from tokclaims.metrics.corpus_counts import CorpusCountCache
from tokclaims.metrics.encoding import TextEncoder
from tokclaims.metrics.roundtrip import RoundTripErrors
from tokclaims.metrics.token_counts import (
    BYTE_COVERAGE_CHARACTERS,
    PretokenCache,
    count_tokens_in_documents,
    count_tokens_in_pretokens,
    find_lost_characters,
)
from tokclaims.tokenisers.methods import METHOD_NAMES
from tokclaims.tokenisers.pipelines import build_default_pipeline
from tokclaims.tokenisers.tokeniser_file import TokeniserFile

ADDED_TOKEN = {"id": 0, "content": "<|endoftext|>", "special": True} | dict.fromkeys(
    ["single_word", "lstrip", "rstrip", "normalized"], False
)


@cache
def load_tokeniser(method):
    return TokeniserFile(train_example_json(method), method)


def count_by_pretoken_and_by_document(file, documents):
    return (
        count_tokens_in_pretokens(file, PretokenCache(count_documents(documents))),
        count_tokens_in_documents(file, iter_document_batches(map(str.encode, documents))),
    )


@pytest.mark.parametrize("method", METHOD_NAMES)
@given(documents=st.lists(adversarial_text.filter(bool), min_size=1, max_size=3))
def test_token_counts_match_encoding_each_document(method, documents):
    file = load_tokeniser(method)
    expected = count_tokens_with_library(file.backend_tokenizer, documents)
    for result in count_by_pretoken_and_by_document(file, documents):
        assert result.counts.tolist() == [expected[token_id] for token_id in range(1000)]
        assert result.raw_bytes == len("".join(documents).encode())
        assert result.round_trip_errors == RoundTripErrors()


def test_dropped_characters_are_reported_with_their_counts():
    file = TokeniserFile(
        train_with_library("bpe", read_speeches(0, 2), 400, alphabet=[]).to_str().encode(), ""
    )
    documents = ["the {union} {\r\n"]
    for result in count_by_pretoken_and_by_document(file, documents):
        assert result.round_trip_errors == RoundTripErrors(False, {"{": 2, "}": 1, "\r": 1})
        assert (
            result.counts.sum()
            == count_tokens_with_library(file.backend_tokenizer, documents).total()
        )
    assert {"{", "\r"} < set(find_lost_characters(file))


def test_byte_coverage_characters_contain_every_utf8_byte():
    assert set("".join(BYTE_COVERAGE_CHARACTERS).encode()) == set(range(0xF5)) - {0xC0, 0xC1}


@pytest.mark.parametrize(
    "change",
    [
        {"normalizer": {"type": "NFKC"}},
        {"added_tokens": [ADDED_TOKEN | {"lstrip": True}]},
        {"added_tokens": [ADDED_TOKEN | {"normalized": True}]},
        {"pre_tokenizer": {"type": "Whitespace"}},
        {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}},
    ],
)
def test_unsupported_pipeline_has_no_pretokeniser_config(change):
    data = json.dumps(json.loads(train_example_json("bpe")) | change).encode()
    assert TokeniserFile(data, "").pretokeniser_config is None


@pytest.mark.parametrize(
    "change",
    [
        {"normalizer": None, "added_tokens": [ADDED_TOKEN | {"normalized": True}]},  # as in GPT-2
        {"added_tokens": []},
        {
            "added_tokens": [
                ADDED_TOKEN,
                ADDED_TOKEN | {"id": 1000, "content": "the Un", "special": False},
            ]
        },
        *(
            build_default_pipeline(pattern)
            for pattern in (PATTERNS["gpt4"], PATTERNS["o200k"], r"\w+")
        ),
    ],
)
def test_third_party_byte_level_files_are_counted_exactly_from_pretokens(change):
    file = TokeniserFile(json.dumps(json.loads(train_example_json("bpe")) | change).encode(), "")
    documents = [*read_speeches(0, 2), "".join(FRAGMENTS), " ".join(FRAGMENTS)]
    read_batches = partial(iter_document_batches, [document.encode() for document in documents])
    assert file.pretokeniser_config
    assert (
        CorpusCountCache(read_batches).count_tokens(file).counts.tolist()
        == count_tokens_in_documents(file, read_batches()).counts.tolist()
    )
    expected = [
        token_id
        for encoding in file.backend_tokenizer.encode_batch(documents)
        for token_id in encoding.ids
    ]
    assert TextEncoder(read_batches).encode_with(file).ids.tolist() == expected
