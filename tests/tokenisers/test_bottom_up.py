import inspect
import json
import math
import textwrap

import numba
import numpy as np
import pytest

from tests.reference import train_with_library
from tests.texts import (
    DEFAULT_RECIPES,
    count_documents,
    generate_repetitive_corpus,
    read_speeches,
    train_to_size,
)
from tests.tokenisers import reference_trainers
from tokclaims.data.pretokens.alphabet import BYTES
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.tokenisers.bottom_up import merging
from tokclaims.tokenisers.bottom_up.gains import (
    APPROXIMATE,
    LIKELIHOOD,
    OBJECTIVES,
    compute_pair_gain,
    compute_shared_gain,
)
from tokclaims.tokenisers.recipes import Recipe

RECIPES = {
    f"{objective}-{self_pairs}": Recipe("bottom-up", objective, self_pairs)
    for objective in OBJECTIVES
    for self_pairs in ("overlapping", "disjoint")
}
parametrize_recipe = pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)


def find_merges(recipe, counts, max_merges):
    pretokens = PretokenCounts.from_dict(counts)
    return merging.find_merges(recipe, pretokens, max_merges, progress=lambda *_: None)


def assert_merges_match_reference(recipe, counts, max_merges):
    actual = find_merges(recipe, counts, max_merges)
    expected = reference_trainers.train_bottom_up(counts, recipe, 256 + max_merges)
    assert actual[["left", "right"]].tolist() == [(merge.left, merge.right) for merge in expected]
    expected_gains = [merge.gain for merge in expected]
    assert actual["gain"].tolist() == pytest.approx(expected_gains, rel=1e-9, abs=1e-9)


@parametrize_recipe
def test_merges_match_the_reference_on_repetitive_text(recipe):
    for seed in range(40):
        assert_merges_match_reference(recipe, generate_repetitive_corpus(seed)[0], 60)


@parametrize_recipe
def test_merges_match_the_reference_on_prose(recipe):
    counts = count_documents([read_speeches(0, 1)[0][:700]]).as_dict()
    assert_merges_match_reference(recipe, counts, 500)


@parametrize_recipe
def test_merges_do_not_depend_on_the_threshold_decay(recipe, monkeypatch):
    counts = count_documents(read_speeches(0, 40)).as_dict()
    expected = find_merges(recipe, counts, 100_000)
    assert len(expected) > 5000
    # With a decay of 0, every pair is active from the second stage on.
    monkeypatch.setattr(merging, "_THRESHOLD_DECAY", 0)
    assert find_merges(recipe, counts, 100_000).tolist() == expected.tolist()


def test_bpe_matches_the_library_trainer():
    documents = [*read_speeches(0, 40), "aaaaaaa ^^^^^ 世界世界世界 e\u0301e\u0301\0\0\0 " * 3]
    expected = json.loads(train_with_library("bpe", documents, 6000).to_str())["model"]
    trained = train_to_size(DEFAULT_RECIPES["bpe"], count_documents(documents), 6000)
    actual = json.loads(trained.data)["model"]
    assert actual["merges"] == expected["merges"]
    assert actual["vocab"] == expected["vocab"]


@parametrize_recipe
def test_counts_above_32_bits_do_not_overflow(recipe):
    counts = {b"abab": 2**33 + 1, b"cd": 2**32 + 5, b"ef": 7, b"bcc": 2**31}
    assert_merges_match_reference(recipe, counts, 10)


def test_arrays_grow_for_a_corpus_of_many_rare_pairs():
    counts = {
        bytes([n % 256, n // 256, n * 7 % 251, n * 13 % 241, n % 239]): 2 for n in range(60_000)
    }
    merges = find_merges(Recipe("bottom-up", "compression"), counts, 1_000_000)
    assert merges["gain"].sum() == 2 * 4 * len(counts)  # every pretoken ends as one token


def test_lemma_5_approximates_lemma_2_to_first_order():
    k, a, b, token_count = 1000, 10**6, 10**7, 10**12

    @numba.njit
    def compute_gain(objective):
        pair_gain = compute_pair_gain(objective, k=k, a=a, b=b, is_self_pair=False)
        return pair_gain + compute_shared_gain(objective, k, token_count)

    actual = compute_gain(APPROXIMATE)
    assert actual == pytest.approx(k * (math.log(token_count * k / (a * b)) - 1))
    assert actual == pytest.approx(compute_gain(LIKELIHOOD), rel=1e-3)


@pytest.mark.parametrize(("indent", "merges_spaces"), [(0, True), (40, False)])
def test_approximate_gain_never_merges_a_token_with_frequency_above_1_over_e(indent, merges_spaces):
    """The gain is k (ln(N k / (a b)) - 1), and k is at most b, so it is negative if a > N / e."""
    words = read_speeches(0, 1)[0].split()[:240]
    text = "".join(f"\n{' ' * indent}{' '.join(words[i : i + 6])}" for i in range(0, 240, 6))
    counts = count_documents([text]).as_dict()
    recipe = DEFAULT_RECIPES["bottomupll-approx"]
    assert (text.count(" ") / len(text) < 1 / np.e) == merges_spaces
    assert_merges_match_reference(recipe, counts, 100)
    merges = find_merges(recipe, counts, 100)
    assert (BYTES.index(b" ") in {*merges["left"], *merges["right"]}) == merges_spaces


def test_approximate_merges_match_the_reference_on_python_source():
    source = inspect.getsource(textwrap.TextWrapper._wrap_chunks)[:2500]
    counts = count_documents([source]).as_dict()
    assert_merges_match_reference(DEFAULT_RECIPES["bottomupll-approx"], counts, 200)
