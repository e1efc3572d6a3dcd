"""Exported files: custom patterns and special tokens, and compatibility with other libraries."""

import json
import os
import random
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from tokenizers import Tokenizer, normalizers

import tokclaims
from tests.reference import (
    SPECIAL_TOKENS,
    build_library_tokeniser,
    split_at_special_tokens,
    train_with_library,
)
from tests.texts import DEFAULT_RECIPES, FRAGMENTS, HINDI, TURKISH, read_speeches, train_to_size
from tokclaims.data.pretokens.config import PATTERNS, build_pretokeniser_config
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.tokenisers.export import finalize_tokeniser_json
from tokclaims.tokenisers.tokeniser_file import TokeniserFile

TOKENIZERS_1_DIRECTORY = Path(sys.prefix, "tokenizers-1")  # installed by `make setup`
CHAT_TOKENS = ["<|im_start|>", "<|im_end|>"]
CUSTOM_PATTERN = r"(?i:'s)| ?[\p{L}\p{M}]+|\d|\s+$"
PYTHON_SOURCE = Path(textwrap.__file__).read_text("utf-8")
TEXTS = {
    "English": read_speeches(0, 1)[0],
    "Turkish": TURKISH * 2,
    "Hindi": HINDI * 2,
    "Python": PYTHON_SOURCE,
}


def generate_adversarial_texts(count):
    """Omit the newest Unicode characters, on which `tokenizers` 0.23 and 1.0 disagree."""
    rng = random.Random(0)
    fragments = [fragment for fragment in FRAGMENTS if not "\U00011900" < fragment < "\U0001f000"]
    fragments += [*CHAT_TOKENS, "ω", "\u2126", "'S", "'LL", "1234", "the", "Ab", "/"]
    return ["".join(rng.choices(fragments, k=rng.randint(1, 7))) for _ in range(count)]


@pytest.fixture(scope="module")
def cross_boundary_json():
    """A Unigram file whose pieces span pretoken boundaries, so a wrong boundary changes the ids."""
    normalise = normalizers.NFC().normalize_str
    texts = generate_adversarial_texts(1500)
    counts = {normalise(text).encode(): 5 for text in texts if "<|" not in text}
    pretokens = PretokenCounts.from_dict(counts)
    return train_to_size(DEFAULT_RECIPES["topdowncomp"], pretokens, 2500).data


@pytest.mark.parametrize("pattern", [*PATTERNS, CUSTOM_PATTERN])
@pytest.mark.parametrize("language", TEXTS)
def test_bpe_merges_and_ids_match_the_library(pattern, language):
    documents = [f"{CHAT_TOKENS[0]}user\n{TEXTS[language]}{CHAT_TOKENS[1]}"] * 2
    parts = [part for text in documents for part in split_at_special_tokens(text, CHAT_TOKENS)]
    options = {"pattern": PATTERNS.get(pattern, pattern), "special": SPECIAL_TOKENS + CHAT_TOKENS}
    expected = train_with_library("bpe", parts, 300, **options)
    actual = tokclaims.train(documents, vocab_size=300, pattern=pattern, special_tokens=CHAT_TOKENS)
    actual_model = json.loads(actual.to_str())["model"]
    expected_model = json.loads(expected.to_str())["model"]
    assert actual_model["merges"] == expected_model["merges"]
    assert actual_model["vocab"] == expected_model["vocab"]
    assert actual.encode(documents[0]).ids == expected.encode(documents[0]).ids


@pytest.mark.parametrize("pattern", [*PATTERNS, CUSTOM_PATTERN, r"\w*"])
def test_marking_pipeline_matches_the_default_pipeline(pattern, cross_boundary_json):
    config = build_pretokeniser_config(pattern, CHAT_TOKENS)
    texts = generate_adversarial_texts(1500)
    data = finalize_tokeniser_json(cross_boundary_json, config, "tokenizers-1")
    actual = Tokenizer.from_buffer(data)
    expected = build_library_tokeniser(actual.model, config.pattern, SPECIAL_TOKENS + CHAT_TOKENS)
    assert "Replace" in repr(actual.normalizer)
    ids = [encoding.ids for encoding in actual.encode_batch(texts)]
    assert ids == [encoding.ids for encoding in expected.encode_batch(texts)]
    assert actual.decode_batch(ids, False) == expected.decode_batch(ids, False)
    expected_config = config if config.has_named_pattern else None
    assert TokeniserFile(data, "").pretokeniser_config == expected_config


@pytest.mark.skipif(
    not TOKENIZERS_1_DIRECTORY.exists(), reason="`make setup` installs tokenizers 1.0"
)
def test_tokenizers_1_gives_the_same_ids_and_text(tmp_path, cross_boundary_json):
    texts = [*generate_adversarial_texts(1500), *TEXTS.values()]
    bpe_json = tokclaims.train(TEXTS.values(), vocab_size=900).to_str().encode()
    unigram = tokclaims.train(TEXTS.values(), "unigramlm", vocab_size=900, target="tokenizers-1")
    paths = [tmp_path / "unigram.json"]
    unigram.save(str(paths[0]))
    for pattern in [*PATTERNS, CUSTOM_PATTERN]:
        config = build_pretokeniser_config(pattern, CHAT_TOKENS)
        for data in (bpe_json, cross_boundary_json):
            paths.append(tmp_path / f"{len(paths)}.json")
            paths[-1].write_bytes(finalize_tokeniser_json(data, config, "tokenizers-1"))
    script = """
        import json, sys, tokenizers
        texts = json.load(sys.stdin)
        results = []
        for path in sys.argv[1:]:
            tokeniser = tokenizers.Tokenizer.from_file(path).compile()
            encodings = tokeniser.encode_batch(texts)
            results.append([[e.ids, tokeniser.decode(e.ids, False)] for e in encodings])
        print(json.dumps([tokenizers.__version__, results]))
    """
    process = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), *paths],
        input=json.dumps(texts).encode(),
        env=os.environ | {"PYTHONPATH": str(TOKENIZERS_1_DIRECTORY)},
        capture_output=True,
    )
    assert not process.returncode, process.stderr
    version, results = json.loads(process.stdout)
    assert version.startswith("1.")
    for path, actual in zip(paths, results, strict=True):
        tokeniser = Tokenizer.from_file(str(path))
        encodings = tokeniser.encode_batch(texts)
        assert actual == [[e.ids, tokeniser.decode(e.ids, False)] for e in encodings]


def test_unmarkable_pattern_is_rejected_only_for_unigram_with_the_tokenizers_1_target():
    options = {"vocab_size": 400, "pattern": r"\b\w+"}
    actual = tokclaims.train(TEXTS.values(), "unigramlm", **options)
    expected = build_library_tokeniser(actual.model, r"\b\w+")
    assert actual.encode(PYTHON_SOURCE).ids == expected.encode(PYTHON_SOURCE).ids
    options["target"] = "tokenizers-1"
    assert tokclaims.train(TEXTS.values(), "bpe", **options).get_vocab_size() == 400
    with pytest.raises(tokclaims.InputError, match="cannot load a Unigram model"):
        tokclaims.train(TEXTS.values(), "unigramlm", **options)
    with pytest.raises(tokclaims.InputError, match="cannot load a Unigram model"):
        tokclaims.compare(TEXTS.values(), 400, pattern=r"\b\w+", target="tokenizers-1")


@pytest.mark.parametrize("method", ["bpe", "bottomupll", "bottomupll-approx"])
@pytest.mark.parametrize("pattern", [*PATTERNS, r" ?\p{L}+|\d"])
def test_tiktoken_gives_the_same_ids(method, pattern, tmp_path):
    path = tmp_path / "trained.tiktoken"
    options = {"vocab_size": 900, "pattern": pattern, "special_tokens": CHAT_TOKENS}
    tokeniser = tokclaims.train(TEXTS.values(), method, output=path, **options)
    encoding = tokclaims.load_tiktoken(path)
    assert encoding.n_vocab == 900
    texts = [*read_speeches(1, 2), *TEXTS.values(), *generate_adversarial_texts(200)]
    for text in map(normalizers.NFC().normalize_str, texts):
        assert encoding.encode(text, allowed_special="all") == tokeniser.encode(text).ids
