from collections import Counter
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from tests.texts import FRAGMENTS, HINDI, read_speeches
from tokclaims.data.documents import iter_document_batches
from tokclaims.data.pretokens.config import PATTERNS, build_pretokeniser_config
from tokclaims.data.pretokens.counts import count_pretokens
from tokclaims.data.pretokens.pretoken_ids import build_pretoken_sequence
from tokclaims.errors import InputError

SPECIAL_TOKENS = ["<s>", "<s>>", "a b", "ll", "界\u0301", "\n\n"]
EXTRA_FRAGMENTS = [
    *SPECIAL_TOKENS,
    "/",
    "'S",
    "'RE",
    "Ab",
    "ǅ",
    "ʰ",
    "\u093f",
    "1234567",
    "\u017f",
    "，",
]
fragment_lists = st.lists(
    st.sampled_from(FRAGMENTS + EXTRA_FRAGMENTS) | st.characters(codec="utf-8"), max_size=25
)
parametrize_patterns = pytest.mark.parametrize("pattern", [*PATTERNS, r" ?\w+|\d", r"\w*"])


@cache
def build_library_pipeline(config):
    tokeniser = Tokenizer(models.WordLevel({"?": 0}, "?"))
    tokeniser.add_special_tokens(list(config.special_tokens))
    return tokeniser, pre_tokenizers.Split(Regex(config.pattern), "isolated")


def split_with_library(documents, config):
    tokeniser, pretokeniser = build_library_pipeline(config)
    normalise = normalizers.NFC().normalize_str if config.nfc else str
    pretokens = []
    for document, encoding in zip(documents, tokeniser.encode_batch(documents), strict=True):
        for is_special, (start, stop) in zip(encoding.ids, encoding.offsets, strict=True):
            segment = document[start:stop]
            if is_special:
                pretokens.append(segment)
            else:
                pretokens += [text for text, _ in pretokeniser.pre_tokenize_str(normalise(segment))]
    return [pretoken.encode() for pretoken in pretokens]


def assert_matches_library(documents, config):
    batches = list(iter_document_batches(map(str.encode, documents)))
    expected = split_with_library(documents, config)
    assert count_pretokens(batches, config).as_dict() == Counter(expected)
    sequence = build_pretoken_sequence(batches, config)
    pretokens = list(sequence.pretokens.as_dict())
    assert [pretokens[index] for index in sequence.pretoken_ids] == expected


@parametrize_patterns
@settings(max_examples=60)
@given(documents=st.lists(fragment_lists.map("".join), min_size=8, max_size=12), nfc=st.booleans())
def test_adversarial_text_matches_the_library(pattern, documents, nfc):
    assert_matches_library(
        documents,
        build_pretokeniser_config(pattern, SPECIAL_TOKENS if nfc else [])._replace(nfc=nfc),
    )


@pytest.mark.parametrize("pattern", PATTERNS)
def test_no_pretoken_crosses_a_chunk_boundary_for_any_character_trigram(pattern):
    characters = ["a", "A", "s", "'", "1", " ", "\n", "\t", "!", "/", "世", "\u093f", "\xa0", "ʰ"]
    assert_matches_library(
        [a + b + c + d for a in characters for b in characters for c in characters for d in "a "],
        build_pretokeniser_config(pattern, []),
    )


@parametrize_patterns
def test_real_text_matches_the_library(pattern):
    assert_matches_library(
        [*read_speeches(0, 3), HINDI, "x" * 30_000 + " y"],
        build_pretokeniser_config(pattern, ["Congress"]),
    )


def test_only_o200k_does_not_split_a_hindi_word():
    batches = list(iter_document_batches(["किताबें".encode()]))
    configs = [build_pretokeniser_config(pattern, []) for pattern in PATTERNS]
    assert [len(count_pretokens(batches, config).counts) for config in configs] == [6, 4, 1]


@pytest.mark.parametrize(
    ("pattern", "special_tokens", "message"),
    [
        ("gpt5", [], "No pattern is called 'gpt5'"),
        ("(a", [], "cannot read this pattern"),
        ("gpt2", [""], "two or more"),
        ("gpt2", ["a"], "ordinary bytes"),
        ("gpt2", ["<é>"], "ordinary bytes"),
        ("gpt2", ["<\udc80>"], "not UTF-8"),
        ("gpt2", "<s>", "Give a list"),
    ],
)
def test_invalid_pattern_or_special_token_is_rejected(pattern, special_tokens, message):
    with pytest.raises(InputError, match=message):
        build_pretokeniser_config(pattern, special_tokens)
