"""Properties that the tokenisers of every method share."""

from functools import cache

import pytest
from hypothesis import given, settings
from tokenizers import Tokenizer, normalizers

from tests.texts import (
    DEFAULT_RECIPES,
    RELEASED_RECIPES,
    adversarial_text,
    count_documents,
    read_speeches,
    train_to_size,
)
from tests.tokenisers.examples import EXAMPLE_VOCAB_SIZE, train_example_json
from tokclaims.data.pretokens.config import DEFAULT_PRETOKENISER_CONFIG
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.errors import InputError
from tokclaims.metrics.token_counts import find_lost_characters
from tokclaims.tokenisers.methods import METHOD_NAMES
from tokclaims.tokenisers.tokeniser_file import TokeniserFile
from tokclaims.tokenisers.trainer import train_from_counts

parametrize_method = pytest.mark.parametrize("method", METHOD_NAMES)
# A released recipe that equals the default would repeat the same case.
RECIPES = DEFAULT_RECIPES | {
    f"{method}-released": recipe
    for method, recipe in RELEASED_RECIPES.items()
    if recipe != DEFAULT_RECIPES[method]
}
parametrize_recipe = pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)


@cache
def load_example_tokeniser(method):
    return Tokenizer.from_buffer(train_example_json(method))


@cache
def count_speeches(start, stop, step=1):
    return count_documents(read_speeches(start, stop)[::step])


@parametrize_method
@settings(max_examples=150)
@given(text=adversarial_text)
def test_nfc_text_round_trips(method, text):
    tokeniser = load_example_tokeniser(method)
    text = normalizers.NFC().normalize_str(text)
    assert tokeniser.decode(tokeniser.encode(text).ids, skip_special_tokens=False) == text


@parametrize_method
def test_file_has_every_byte_and_its_special_tokens_first(method):
    file = TokeniserFile(train_example_json(method), method)
    assert len(file.entries) == EXAMPLE_VOCAB_SIZE
    assert file.entries[:2] == ["<|endoftext|>", "<|padding|>"]
    assert not any("endoftext" in entry for entry in file.entries[2:])
    assert find_lost_characters(file) == []
    assert file.pretokeniser_config == DEFAULT_PRETOKENISER_CONFIG


@parametrize_method
def test_file_loads_in_transformers(method, tmp_path):
    from transformers import PreTrainedTokenizerFast

    path = tmp_path / "tokenizer.json"
    path.write_bytes(train_example_json(method))
    tokeniser = PreTrainedTokenizerFast(tokenizer_file=str(path))
    text = "The {Union} , 世界\r\n\0 isn't<|endoftext|>"
    ids = tokeniser(text)["input_ids"]
    assert ids == Tokenizer.from_file(str(path)).encode(text).ids
    assert tokeniser.decode(ids) == text


@parametrize_recipe
def test_file_does_not_depend_on_document_order_or_thread_count(recipe, monkeypatch):
    files = set()
    for thread_count, step in (("1", 1), ("3", -1)):
        monkeypatch.setenv("TOKCLAIMS_THREADS", thread_count)
        files.add(train_to_size(recipe, count_speeches(60, 140, step), 3000).data)
    assert len(files) == 1


@parametrize_recipe
def test_runs_of_a_million_characters_train_and_round_trip(recipe):
    text = "^" * 10**6 + " " + "a" * 10**6
    trained = train_to_size(recipe, count_documents([text, *read_speeches(0, 2)]), 400)
    tokeniser = Tokenizer.from_buffer(trained.data)
    sample = text[900_000:1_100_000]
    assert tokeniser.decode(tokeniser.encode(sample).ids) == sample


@parametrize_recipe
@pytest.mark.parametrize("counts", [{}, {b"a": 1}, {b"ab": 1}, {b"<|endoftext|>": 9}])
def test_corpus_without_candidates_gives_the_minimum_vocabulary(recipe, counts):
    assert train_to_size(recipe, PretokenCounts.from_dict(counts), 300).size == 258


@parametrize_recipe
def test_the_maximum_reachable_size_can_be_requested(recipe):
    pretokens = count_speeches(0, 2)
    max_size = train_to_size(recipe, pretokens, 500_000).size
    assert 258 < max_size < 500_000
    assert train_to_size(recipe, pretokens, max_size).size == max_size


@pytest.mark.parametrize("size", [257, 10**7])
def test_sizes_out_of_range_are_rejected(size):
    with pytest.raises(InputError, match=r"258 .* to 1,000,000"):
        train_to_size(DEFAULT_RECIPES["bpe"], count_documents(["text"]), size)


@parametrize_recipe
def test_training_sizes_together_matches_training_each_separately(recipe):
    pretokens = count_speeches(0, 3)
    sizes = [900, 258, 300, 301, 500_000, 900]
    expected = {size: train_to_size(recipe, pretokens, size) for size in set(sizes)}
    assert train_from_counts(recipe, pretokens, sizes) == [expected[size] for size in sizes]
