"""Export to tiktoken, and the check of which patterns it supports."""

import json
import random
from itertools import combinations
from pathlib import Path

import pytest
import tiktoken.load
from tokenizers import Regex, pre_tokenizers

import tokclaims
from tests.texts import read_speeches
from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.tokenisers.tiktoken_compatibility import check_tiktoken_compatibility

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
CORPUS = read_speeches(0, 1)


def test_both_loaders_give_the_new_vocabulary_after_retraining(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    path = tmp_path / "trained.tiktoken"
    for vocab_size in (280, 340):
        tokclaims.train(CORPUS, vocab_size=vocab_size, output=path)
        assert tokclaims.load_tiktoken(path).n_vocab == vocab_size
        expected_hash = json.loads(Path(f"{path}.json").read_bytes())["ranks_sha256"]
        assert len(tiktoken.load.load_tiktoken_bpe(str(path), expected_hash)) == vocab_size - 2


def test_a_missing_or_mismatched_config_is_named_in_the_error(tmp_path):
    for vocab_size in (280, 290):
        tokclaims.train(CORPUS, vocab_size=vocab_size, output=tmp_path / f"{vocab_size}.tiktoken")
    (tmp_path / "280.tiktoken.json").replace(tmp_path / "290.tiktoken.json")
    with pytest.raises(tokclaims.InputError, match=r"280\.tiktoken\.json: No such file"):
        tokclaims.load_tiktoken(tmp_path / "280.tiktoken")
    with pytest.raises(tokclaims.InputError, match=r"290\.tiktoken\.json is not the config"):
        tokclaims.load_tiktoken(tmp_path / "290.tiktoken")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_stored_files_load(newline, tmp_path):
    for name in ("bpe.tiktoken", "bpe.tiktoken.json"):
        (tmp_path / name).write_text((STORED_DIRECTORY / name).read_text(), newline=newline)
    encoding = tokclaims.load_tiktoken(tmp_path / "bpe.tiktoken")
    ids = encoding.encode("<|user|> zebra!", allowed_special="all")
    assert (ids[0], encoding.decode_tokens_bytes(ids)) == (2, [b"<|user|>", b" zebra", b"!"])


def split_with_tokenizers(pattern, text):
    splitter = pre_tokenizers.Split(Regex(pattern), "isolated")
    return [pretoken.encode() for pretoken, _ in splitter.pre_tokenize_str(text)]


def split_with_tiktoken(pattern, text):
    """Every substring of `text` is a token, so tiktoken gives one token for each match."""
    pieces = {text[start:stop].encode() for start, stop in combinations(range(len(text) + 1), 2)}
    encoding = tiktoken.Encoding(
        "test",
        pat_str=PreTokeniserConfig(pattern).covering_pattern,
        mergeable_ranks={piece: rank for rank, piece in enumerate([b"", *pieces])},
        special_tokens={},
    )
    return encoding.decode_tokens_bytes(encoding.encode_ordinary(text))


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r" ?\p{L}++|\p{N}{1,3}+", "in 1984"),
        (r"a\d{2}?", "ab"),
        (r"\S+$", "a b\nc"),
        (r"^\S", "ab\ncd"),
        (r"\w+", "a\u200cb"),
        (r"[[:alpha:]]+", "café"),
        (r"(?i:ss)", "aßa"),
        (r"(?m:a.)", "a\nb"),
        (r"\<a", "b<a"),
        (r"[a-z--b]+", "abc"),
        (r"\p{L}*", "a, b"),
        (r"a|(?=b)", "abc"),
    ],
)
def test_a_pattern_that_the_libraries_read_differently_is_rejected(pattern, text, tmp_path):
    assert split_with_tiktoken(pattern, text) != split_with_tokenizers(pattern, text)
    with pytest.raises(tokclaims.InputError, match=r"differently|drop text"):
        tokclaims.train(CORPUS, vocab_size=260, pattern=pattern, output=tmp_path / "t.tiktoken")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("pattern", [r"\d+\.?\d+", r"(?:\d+(?:,+\d+)?)+"])
def test_repeats_that_tiktoken_optimises_wrongly_are_rejected(pattern):
    with pytest.raises(tokclaims.InputError, match="holds two repeats"):
        check_tiktoken_compatibility(PreTokeniserConfig(pattern))
    accepted_pattern, text = r"\d+(?:\.\d+)?", "a 1 b 2.5 33"
    check_tiktoken_compatibility(PreTokeniserConfig(accepted_pattern))
    expected = split_with_tokenizers(accepted_pattern, text)
    assert split_with_tiktoken(accepted_pattern, text) == expected


def test_alternatives_with_a_common_prefix_agree_or_are_rejected():
    pattern, text = r" ?\s| ?\S+", "a b"
    check_tiktoken_compatibility(PreTokeniserConfig(pattern))
    assert split_with_tiktoken(pattern, text) == split_with_tokenizers(pattern, text)
    with pytest.raises(tokclaims.InputError, match="differently at index 0"):
        check_tiktoken_compatibility(PreTokeniserConfig(f"(?:{pattern})"))


def test_a_special_token_that_is_a_prefix_of_another_is_rejected(tmp_path):
    with pytest.raises(tokclaims.InputError, match="'##' is a prefix of '###'"):
        tokclaims.train(
            CORPUS, vocab_size=270, special_tokens=["###", "##"], output=tmp_path / "t.tiktoken"
        )


ATOMS = [
    *"ast1 '.é-]}$",
    *(r"\s", r"\S", r"\d", r"\D", r"\w", r"\n", r"\.", r"\-", r"\x61", r"\x{e9}", r"\u00df"),
    *(r"\p{L}", r"\P{L}", r"\p{Lu}", r"\p{N}", r"\p{Han}", r"\A", r"\z"),
    *("[a-s]", r"[^\s\p{L}]", "[-a]", "[1-]", r"[\r\n]", r"[\]^]"),
    *("(?i:'s|t)", "(?i:[sk]a)", "(?<=a)", r"(?<!\s|at)"),
]
QUANTIFIERS = [
    *[""] * 12,
    *("+", "+", "*", "?", "+?", "*?", "??", "++", "*+", "?+"),
    *("{2}", "{1,2}", "{0,2}", "{2,}", "{1,2}?", "{1,2}+"),
]


def generate_pattern(rng, depth=0):
    def generate_term():
        if depth < 2 and rng.random() < 0.2:
            opening = rng.choice(["(", "(?:", "(?>", "(?=", "(?!"])
            return f"{opening}{generate_pattern(rng, depth + 1)}){rng.choice(QUANTIFIERS)}"
        return rng.choice(ATOMS) + rng.choice(QUANTIFIERS)

    return "|".join(
        "".join(generate_term() for _ in range(rng.randint(1, 3))) for _ in range(rng.randint(1, 2))
    )


def test_the_libraries_agree_on_random_accepted_patterns():
    rng = random.Random(0)
    accepted_count = 0
    while accepted_count < 150:
        pattern = generate_pattern(rng)
        try:
            check_tiktoken_compatibility(PreTokeniserConfig(pattern))
        except tokclaims.InputError:
            continue
        accepted_count += 1
        text = "".join(rng.choices("aaasst11  \n'.-]éßſSK世²\u200c", k=30))
        assert split_with_tiktoken(pattern, text) == split_with_tokenizers(pattern, text), pattern
