import random
from functools import partial
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import models

from tests.reference import ALPHABET, SPECIAL_TOKENS, build_library_tokeniser, train_with_library
from tests.texts import (
    DEFAULT_RECIPES,
    adversarial_text,
    count_documents,
    read_speeches,
    train_to_size,
)
from tokclaims.data.documents import iter_document_batches
from tokclaims.data.pretokens.alphabet import to_byte_level
from tokclaims.metrics.encoding import TextEncoder
from tokclaims.metrics.roundtrip import RoundTripErrors, find_lossy_texts
from tokclaims.metrics.token_counts import count_tokens_in_documents
from tokclaims.tokenisers.tokeniser_file import TokeniserFile


@pytest.fixture(scope="module")
def files():
    pretokens = count_documents(read_speeches(0, 2))
    lossless = [
        train_to_size(DEFAULT_RECIPES[method], pretokens, 600).data
        for method in ("bpe", "unigramlm")
    ]
    lossy = train_with_library("bpe", read_speeches(0, 2), 300, alphabet=[]).to_str().encode()
    return [TokeniserFile(data, "") for data in (*lossless, lossy)]


@settings(max_examples=60)
@given(st.lists(adversarial_text.filter(bool), min_size=1, max_size=5))
def test_token_ids_match_the_library(files, texts):
    encoder = TextEncoder(lambda: iter_document_batches(map(str.encode, texts), 20))
    for file in files:
        ids, offsets, _ = encoder.encode_with(file)
        actual = [ids[offsets[index] : offsets[index + 1]].tolist() for index in range(len(texts))]
        assert actual == [file.backend_tokenizer.encode(text).ids for text in texts]


def test_bpe_kernel_matches_the_library_for_any_merge_order():
    for seed in range(30):
        rng = random.Random(seed)
        tokens = ["a", "b"]
        merges = []
        for _ in range(seed):  # includes duplicate merges, and distinct merges with one result
            pair = tuple(rng.choices([token for token in tokens if len(token) < 4], k=2))
            merges.append(pair)
            tokens.append("".join(pair))
        rng.shuffle(merges)
        vocabulary = {
            token: 2 * index for index, token in enumerate(dict.fromkeys(tokens + ALPHABET))
        }
        reference = build_library_tokeniser(models.BPE(vocabulary, merges), special=[])
        words = ["".join(rng.choices("aab", k=k)) for k in [*range(1, 40), 511, 512, 513, 2000]]
        text = " ".join(words)
        file = TokeniserFile(reference.to_str().encode(), "")
        assert file.merge_id_table is not None
        encoder = TextEncoder(lambda text=text: iter_document_batches([text.encode()]))
        assert encoder.encode_with(file).ids.tolist() == file.backend_tokenizer.encode(text).ids


def build_bpe_without(absent_bytes, **options):
    """Return a BPE with the merge (a, b), and the special tokens, but without `absent_bytes`."""
    absent = set(to_byte_level(absent_bytes))
    tokens = [*SPECIAL_TOKENS, *sorted(set(ALPHABET) - absent), "ab", "()"]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    model = models.BPE(vocabulary, [("a", "b"), ("(", ")")], **options)
    return TokeniserFile(build_library_tokeniser(model).to_str().encode(), "")


def test_absent_bytes_are_dropped_before_merging_as_in_the_library():
    file = build_bpe_without(b"{\r|x\xa9")  # "|" is in the special tokens, and 0xA9 in "é"
    texts = ["({)", "axb" * 200, "{", "ab\r\n", "e\u0301", "ab <|endoftext|>", "ab ü", "{ {{"]
    documents = [text.encode() for text in texts]
    read_batches = partial(iter_document_batches, documents)
    assert file.merge_id_table is not None
    ids, offsets, errors = TextEncoder(read_batches).encode_with(file)
    actual = [ids[start:stop].tolist() for start, stop in pairwise(offsets)]
    assert actual == [file.backend_tokenizer.encode(text).ids for text in texts]
    assert actual[0] == [file.token_to_id["()"]]
    assert errors == RoundTripErrors(False, {"{": 5, "x": 200, "\r": 1, "é": 1})
    assert errors == count_tokens_in_documents(file, read_batches()).round_trip_errors
    assert find_lossy_texts(file, documents).tolist() == [True] * 5 + [False, False, True]


def test_an_unknown_token_replaces_absent_bytes_as_in_the_library():
    file = build_bpe_without(b"x", unk_token="?")
    ids = TextEncoder(lambda: iter_document_batches([b"axb"])).encode_with(file).ids
    assert ids.tolist() == [file.token_to_id[token] for token in "a?b"]
