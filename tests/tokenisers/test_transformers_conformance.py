"""Common `transformers` operations on a trained directory, for every method and named pattern."""

import pytest

import tokclaims
from tests.texts import DEFAULT_RECIPES, HINDI, read_speeches

# "###" is a single pretoken under every pattern, so the model sees it whole when it is split.
SPECIAL_TOKENS = ["<|endoftext|>", "<|padding|>", "<|im_start|>", "###"]
VOCAB_SIZE = 320
CORPUS = [read_speeches(0, 1)[0][:3000], HINDI * 2]
TEXT = "<|im_start|>It isn't , 12345 世界\r\n\0 of the people " + HINDI[:20] + "###"


@pytest.mark.parametrize("pattern", tokclaims.PATTERNS)
@pytest.mark.parametrize("method", DEFAULT_RECIPES)
def test_trained_directory_supports_common_operations(method, pattern, tmp_path):
    from transformers import AutoTokenizer

    trained = tokclaims.train(
        CORPUS,
        method,
        vocab_size=VOCAB_SIZE,
        pattern=pattern,
        special_tokens=SPECIAL_TOKENS[2:],
        output=tmp_path / "trained",
    )
    expected_ids = trained.encode(TEXT).ids
    tokeniser = AutoTokenizer.from_pretrained(tmp_path / "trained")
    check_encoding_and_padding(tokeniser, expected_ids)
    check_split_special_tokens(tokeniser)
    check_retraining(tokeniser)
    check_added_tokens(tokeniser, expected_ids)
    tokeniser.save_pretrained(tmp_path / "saved")
    reloaded = AutoTokenizer.from_pretrained(tmp_path / "saved")
    check_split_special_tokens(reloaded)
    assert reloaded.encode(f"{TEXT}<think>") == [*expected_ids, VOCAB_SIZE]
    assert reloaded.special_tokens_map == tokeniser.special_tokens_map
    check_loading_with_model_configs(tmp_path / "trained", expected_ids)


def check_encoding_and_padding(tokeniser, expected_ids):
    assert (len(tokeniser), tokeniser.eos_token_id, tokeniser.pad_token_id) == (VOCAB_SIZE, 0, 1)
    assert sorted(tokeniser.all_special_ids) == [0, 1, 2, 3]
    ids, padded_ids = tokeniser([TEXT, "a"], padding=True).input_ids
    assert (ids, ids[0], ids[-1], set(padded_ids[1:])) == (expected_ids, 2, 3, {1})
    assert tokeniser.decode(ids) == TEXT


def check_split_special_tokens(tokeniser):
    text = "a".join(SPECIAL_TOKENS)
    ids = tokeniser.encode(text, split_special_tokens=True)
    assert min(ids) >= len(SPECIAL_TOKENS)
    assert tokeniser.decode(ids) == text


def check_retraining(tokeniser):
    """The new corpus lacks most bytes of `TEXT`, which only a byte-level alphabet supplies."""
    retrained = tokeniser.train_new_from_iterator(
        [CORPUS[0][:500]], VOCAB_SIZE, show_progress=False
    )
    assert retrained.get_vocab() != tokeniser.get_vocab()
    assert retrained.decode(retrained.encode(TEXT)) == TEXT


def check_added_tokens(tokeniser, expected_ids):
    assert tokeniser.add_tokens(["<think>", "zyxin"]) == 2
    for text, added_id in (
        ("<think>\nboats", VOCAB_SIZE),
        ("a <think>boats", VOCAB_SIZE),
        ("the zyxin gene", VOCAB_SIZE + 1),
    ):
        ids = tokeniser.encode(text)
        assert added_id in ids
        assert tokeniser.decode(ids) == text
    assert tokeniser.encode(TEXT) == expected_ids


def check_loading_with_model_configs(directory, expected_ids):
    """`AutoTokenizer` substitutes Qwen2's own class, so the manual names the generic one."""
    from transformers import AutoTokenizer, LlamaConfig, PreTrainedTokenizerFast, Qwen2Config

    for config_class, loader in (
        (LlamaConfig, AutoTokenizer),
        (LlamaConfig, PreTrainedTokenizerFast),
        (Qwen2Config, PreTrainedTokenizerFast),
    ):
        config_class(vocab_size=VOCAB_SIZE).save_pretrained(directory)
        check_encoding_and_padding(loader.from_pretrained(directory), expected_ids)


def test_a_built_in_special_token_is_split_where_the_pattern_leaves_it_whole():
    tokeniser = tokclaims.train(CORPUS, "unigramlm", vocab_size=VOCAB_SIZE, pattern=r"\S+")
    tokeniser.encode_special_tokens = True
    assert min(tokeniser.encode("<|endoftext|> <|padding|>").ids) >= 2
