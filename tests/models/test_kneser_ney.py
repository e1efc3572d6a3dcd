import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.kneser_ney_reference import ReferenceKneserNey
from tokclaims.models.kneser_ney import compute_stream_probabilities

DOCUMENTS = st.lists(st.lists(st.integers(1, 4), max_size=25), min_size=1, max_size=12)


def to_stream(texts):
    return np.array([0, *(token for text in texts for token in (*text, 0))], np.int32)


def assert_matches_reference(training, held_out, vocab_size):
    probabilities = dict(
        compute_stream_probabilities(to_stream(training), to_stream(held_out), vocab_size, 6)
    )
    assert list(probabilities) == [2, 3, 4, 5, 6]
    for order, actual in probabilities.items():
        reference = ReferenceKneserNey(training, vocab_size, order)
        expected = [p for text in held_out for p in reference.compute_document_probabilities(text)]
        assert actual == pytest.approx(expected, 1e-12)


@settings(max_examples=150)
@given(DOCUMENTS, DOCUMENTS, st.sampled_from([5, 8, 1_000_000]))
def test_probabilities_match_the_reference(training, held_out, vocab_size):
    assert_matches_reference(training, held_out + training[:1], vocab_size)


def test_probabilities_match_the_reference_with_estimated_discounts():
    rng = np.random.default_rng(0)
    texts = [(rng.zipf(1.6, rng.integers(60)) % 400 + 1).tolist() for _ in range(420)]
    assert [0, 0.5, 1, 1.5] not in ReferenceKneserNey(texts[20:], 500, 6).discounts.values()
    assert_matches_reference(texts[20:], texts[:20], 500)


@settings(max_examples=100)
@given(DOCUMENTS, st.lists(st.integers(1, 6), max_size=7), st.integers(0, 7))
def test_probabilities_sum_to_one(training, random_context, seen_length):
    for context in (random_context, training[0][:seen_length]):
        held_out = [[*context, token] if token else context for token in range(7)]
        starts = np.cumsum([0, *(len(text) + 1 for text in held_out[:-1])])
        for _, probabilities in compute_stream_probabilities(
            to_stream(training), to_stream(held_out), 7, 6
        ):
            assert probabilities[starts + len(context)].sum() == pytest.approx(1, abs=1e-12)


def test_probabilities_do_not_depend_on_max_order():
    text = to_stream(np.random.default_rng(0).integers(1, 5, (40, 30)).tolist())
    at_order_3, at_order_6 = (
        dict(compute_stream_probabilities(text, text[:200], 9, n))[3] for n in (3, 6)
    )
    assert at_order_3.tolist() == at_order_6.tolist()
