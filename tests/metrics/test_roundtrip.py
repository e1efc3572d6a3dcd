"""Round-trip errors of each model type, against counts computed by hand."""

import pytest
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from tokclaims.data.documents import iter_document_batches
from tokclaims.metrics.token_counts import count_tokens_in_documents
from tokclaims.tokenisers.tokeniser_file import TokeniserFile


def measure_loss(model, *documents, **pipeline):
    """Return whether `model` is lossless, its lost characters, and their percentage of bytes."""
    tokeniser = Tokenizer(model)
    for name, step in ({"pre_tokenizer": pre_tokenizers.WhitespaceSplit()} | pipeline).items():
        setattr(tokeniser, name, step)
    file = TokeniserFile(tokeniser.to_str().encode(), "file")
    result = count_tokens_in_documents(file, iter_document_batches(map(str.encode, documents)))
    errors = result.round_trip_errors
    return errors.is_lossless, errors.lost_characters, errors.compute_lost_percent(result.raw_bytes)


def build_vocabulary(*tokens):
    return {token: index for index, token in enumerate(tokens)}


@pytest.mark.parametrize(
    "model",
    [
        models.BPE(build_vocabulary("a", "b"), []),
        models.BPE(build_vocabulary("?", "a", "b"), [], unk_token="?", fuse_unk=True),
        models.Unigram([("?", 0), ("a", -1), ("b", -1)], 0),
        models.WordPiece(build_vocabulary("?", "a", "##b"), unk_token="?"),
        models.WordLevel(build_vocabulary("?", "a", "ab"), "?"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_dropped_and_unknown_characters_both_count_as_lost(model):
    assert measure_loss(model, "a", "ab 世界") == (False, {"世": 1, "界": 1}, 60)


def test_end_of_word_suffix_loses_only_characters_without_a_suffixed_token():
    model = models.BPE(build_vocabulary("a", "b", "b</w>"), [], end_of_word_suffix="</w>")
    assert measure_loss(model, "ab abb")[1:] == ({}, 0)
    assert measure_loss(model, "ab ba")[1:] == ({"a": 1}, 20)


def test_subword_prefix_loses_only_characters_without_a_prefixed_token():
    model = models.BPE(build_vocabulary("a", "b", "##b"), [], continuing_subword_prefix="##")
    assert measure_loss(model, "ab bb")[1:] == ({}, 0)
    assert measure_loss(model, "ab ba")[1:] == ({"a": 1}, 20)


def test_normaliser_loses_deleted_characters_but_not_replaced_ones():
    model = models.BPE(build_vocabulary("a"), [])
    decoder = decoders.Fuse()
    lowercase = normalizers.Lowercase()
    drop_digits = normalizers.Replace(Regex(r"\d"), "")
    assert measure_loss(model, "aa", decoder=decoder) == (True, {}, 0)
    assert measure_loss(model, "aa", "aA", decoder=decoder, normalizer=lowercase) == (False, {}, 0)
    assert measure_loss(model, "a1a1", decoder=decoder, normalizer=drop_digits) == (
        False,
        {"1": 2},
        50,
    )


def test_literal_unknown_token_is_not_counted_as_lost():
    assert measure_loss(models.WordLevel(build_vocabulary("<unk>", "a"), "<unk>"), "a\n<unk>") == (
        False,
        {},
        0,
    )
