import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from tokclaims.analysis.intrinsic_tables import verify_metrics
from tokclaims.metrics import intrinsic
from tokclaims.metrics.merge_dynamics import compute_absorption_metrics


def compute_verified_metrics(counts, vocabulary, raw_bytes):
    metrics = intrinsic.compute_intrinsic_metrics(counts, vocabulary, raw_bytes)
    verify_metrics(metrics, counts, vocabulary, raw_bytes)
    return metrics


def test_table1_on_a_worked_example():
    metrics = compute_verified_metrics(
        np.array([0, 4, 2, 1, 1]), ["<s>", "a", "bb", "cc", "dd"], 20
    )
    alpha = -scipy.stats.linregress(np.log([1, 2, 3, 4]), np.log([4, 2, 1, 1])).slope
    assert list(metrics.values()) == pytest.approx([8, 14, 1.75, alpha, 2.5, 2, 80, 1])


@given(st.lists(st.integers(0, 2**40), min_size=1, max_size=50).filter(any))
def test_entropy_matches_scipy(counts):
    metrics = compute_verified_metrics(np.array(counts), ["a"] * len(counts), 10)
    assert metrics["entropy"] == pytest.approx(scipy.stats.entropy(counts, base=2), abs=1e-9)


def test_a_disagreement_between_the_two_computations_is_an_error(monkeypatch):
    original = intrinsic.compute_intrinsic_metrics
    monkeypatch.setattr(
        intrinsic, "compute_intrinsic_metrics", lambda *args: original(*args) | {"coverage50": 2}
    )
    with pytest.raises(ArithmeticError, match="coverage50"):
        compute_verified_metrics(np.array([4, 2, 1]), "abc", 9)


def test_overlap_is_relative_to_the_first_vocabulary():
    assert intrinsic.compute_vocabulary_overlap("abcd", "ab") == 50
    assert intrinsic.compute_vocabulary_overlap("ab", "abcd") == 100


def test_absorption_on_a_worked_example():
    merges = [["p", "h"], ["ph", "ysi"], ["physi", "c"], ["a", "b"]]
    assert compute_absorption_metrics(merges, {"ph": 11, "physi": 0, "physic": 5, "ab": 0}) == {
        "absorbed": 2,
        "absorbed_pct": 50,
        "absorbed_len5_pct": 50,
        "absorbed_unused_pct": 50,
        "absorbed_rare_pct": 50,
        "kept_unused_pct": 50,
    }
