import math

import numpy as np
import pytest
import torch

from tests.models import reference
from tests.models.examples import (
    BPE_TOKENISER,
    BYTE_TOKENISER,
    encode_shards,
    encode_texts,
    generate_documents,
    make_gru_spec,
    make_llama_spec,
)
from tokclaims.errors import InputError
from tokclaims.metrics.intrinsic import compute_bits_per_byte
from tokclaims.models.networks import build_network, load_network
from tokclaims.models.scoring import score_documents, score_pairs
from tokclaims.models.scoring_settings import Scoring
from tokclaims.models.training import train_network
from tokclaims.models.unigram import Unigram
from tokclaims.verdicts import Check, Within

DOCUMENTS = [*generate_documents(12, seed=9), "", "a", "a<|endoftext|>a"]
SCORING = Scoring(window=16, stride=8)


def score_texts(model, tokeniser, texts, *arguments):
    return score_documents(model, encode_texts(tokeniser, texts), *arguments)


def score_sentence_pairs(model, tokeniser, good, bad):
    return score_pairs(model, encode_texts(tokeniser, [*good, *bad]))


@pytest.fixture(scope="module", params=[make_gru_spec, make_llama_spec])
def spec(request):
    return request.param(steps=20)


@pytest.fixture(scope="module")
def model(spec):
    weights = train_network(
        spec, encode_shards(spec, BPE_TOKENISER, [generate_documents(40)]), 0
    ).data
    return load_network(spec, BPE_TOKENISER.get_vocab_size(), weights)


@pytest.fixture(scope="module")
def reference_model(spec, model):
    """The reference implementation, with the weights of `model`."""
    reference_model = reference.build_model(spec, model.vocab_size, 0)
    weights = torch.nn.utils.parameters_to_vector(model.parameters())
    torch.nn.utils.vector_to_parameters(weights, reference_model.parameters())
    return reference_model


def test_a_uniform_model_of_bytes_costs_log2_of_its_vocabulary(spec):
    model = build_network(spec, 512, 0)
    for parameter in model.output.parameters():
        torch.nn.init.zeros_(parameter)
    texts = generate_documents(5)
    nats = score_texts(model, BYTE_TOKENISER, texts, SCORING)
    assert compute_bits_per_byte(nats, [len(text.encode()) for text in texts]) == pytest.approx(9)


def test_bits_per_byte_is_total_bits_over_total_bytes():
    assert compute_bits_per_byte(np.array([1, 7]) * math.log(2), [1, 3]) == pytest.approx(2)
    with pytest.raises(ValueError, match="at least one byte"):
        compute_bits_per_byte([], [])


@pytest.mark.parametrize(("window", "stride"), [(2, 1), (2, 2), (5, 1), (5, 3), (5, 5), (999, 7)])
@pytest.mark.parametrize(("convention", "unscored"), [("ours", 0), ("authors", 1)])
def test_each_token_is_scored_exactly_once(window, stride, convention, unscored):
    counts = np.arange(BPE_TOKENISER.get_vocab_size())
    token_nlls = -np.log((counts + 1) / (counts + 1).sum())
    scoring = Scoring(window=window, stride=stride, convention=convention)
    expected = [token_nlls[BPE_TOKENISER.encode(text).ids[unscored:]].sum() for text in DOCUMENTS]
    assert score_texts(Unigram(counts), BPE_TOKENISER, DOCUMENTS, scoring) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("window", "stride"), [(32, 8), (16, 15)])
@pytest.mark.parametrize("convention", ["ours", "authors"])
def test_padded_batches_of_windows_match_the_reference(
    model, reference_model, window, stride, convention
):
    scoring = Scoring(window=window, stride=stride, convention=convention)
    expected = reference.compute_document_nlls(reference_model, BPE_TOKENISER, DOCUMENTS, scoring)
    assert score_texts(model, BPE_TOKENISER, DOCUMENTS, scoring) == pytest.approx(
        expected, rel=1e-5
    )


def test_bfloat16_scores_are_close(model):
    exact = score_texts(model, BPE_TOKENISER, DOCUMENTS, SCORING)
    rounded = score_texts(
        model, BPE_TOKENISER, DOCUMENTS, Scoring(window=16, stride=8, precision="bfloat16")
    )
    assert 0 < abs(rounded.sum() / exact.sum() - 1) < 2e-3


def test_pairs_match_the_reference(model, reference_model):
    good, bad = (
        generate_documents(40, seed=1, max_words=5),
        generate_documents(40, seed=2, max_words=5),
    )
    is_correct = score_sentence_pairs(model, BPE_TOKENISER, good, bad)
    margins = reference.compute_pair_margins(reference_model, BPE_TOKENISER, good, bad)
    np.testing.assert_equal(is_correct, {name: margin > 0 for name, margin in margins.items()})


def test_a_tied_pair_counts_as_incorrect(model):
    equivalent_pairs = [*DOCUMENTS, "na\u00efve"], [*DOCUMENTS, "nai\u0308ve"]
    assert not np.any(list(score_sentence_pairs(model, BPE_TOKENISER, *equivalent_pairs).values()))


def test_pair_conventions_differ_in_first_token_and_length_normalisation():
    counts = np.zeros(258)
    counts[BYTE_TOKENISER.token_to_id("a")] = 100
    good, bad = ["ab", "aaaaaaaab", "aabc"], ["bb", "ac", "acba"]
    is_correct = score_sentence_pairs(Unigram(counts), BYTE_TOKENISER, good, bad)
    assert is_correct["ours"].tolist() == [True, False, False]
    assert is_correct["authors"].tolist() == [False, False, False]
    assert is_correct["mean"].tolist() == [False, True, False]


def test_empty_input_gives_empty_scores(model):
    assert score_texts(model, BPE_TOKENISER, [], SCORING).shape == (0,)
    assert score_sentence_pairs(model, BPE_TOKENISER, [], [])["mean"].shape == (0,)


def test_mismatched_window_or_vocabulary_raises():
    model = build_network(make_llama_spec(), 258, 0)
    with pytest.raises(InputError, match="window of 64 exceeds the model's context of 32"):
        score_texts(model, BYTE_TOKENISER, ["a"], Scoring(window=64, stride=8))
    with pytest.raises(InputError, match="280 tokens, but the model has only 258"):
        score_texts(model, BPE_TOKENISER, ["a"], SCORING)


def test_nan_probabilities_raise_instead_of_counting_as_incorrect():
    model = build_network(make_gru_spec(), 258, 0)
    torch.nn.init.constant_(model.output.bias, torch.nan)
    with pytest.raises(FloatingPointError):
        score_sentence_pairs(model, BYTE_TOKENISER, ["ab"], ["ba"])


def test_a_check_accepts_a_scalar_tensor():
    check = Check(Within(points="0.1").of("1.0"))
    check(torch.tensor([1.1, 1.1], requires_grad=True).mean())
    assert (check.finding["measured"], check.finding["outcome"]) == (1.1, "held")


@pytest.mark.parametrize("convention", ["ours", "authors"])
def test_passage_losses_sum_to_the_document_loss(convention):
    model = build_network(make_gru_spec(), 280, 0)
    scoring = Scoring(window=9, stride=4, convention=convention)
    passages = ["the cat sees", " a zebra and dogs chase", " quickly .", "a cat"]
    nats = score_texts(model, BPE_TOKENISER, passages, scoring, [0, 3, 4])
    prefixes = ["".join(passages[:1]), "".join(passages[:2]), "".join(passages[:3]), passages[3]]
    expected = score_texts(model, BPE_TOKENISER, prefixes, scoring)
    assert [*nats[:3].cumsum(), nats[3]] == pytest.approx(expected, rel=1e-5)
