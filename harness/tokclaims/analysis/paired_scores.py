"""Paired scores of several tokenisers' models, and the rules of "A below B" that compare two."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokclaims.errors import InputError, Unavailable
from tokclaims.estimates import Interval
from tokclaims.metrics.intervals import (
    MIN_RESAMPLING_UNITS,
    DifferenceEstimate,
    estimate_over_seeds_and_documents,
)
from tokclaims.metrics.intrinsic import compute_bits_per_byte
from tokclaims.study.downstream import Arm
from tokclaims.study.results import StudyResults

MIN_SEED_COUNT = 3


class PairedScores(NamedTuple):
    """Scores per resampling unit: a held-out document, or a passage if documents are few."""

    bits: np.ndarray  # (arms, seeds, units)
    raw_bytes: np.ndarray  # (units,)
    unit_name: str  # "documents" or "passages"
    excluded_count: int  # units that some arm's tokeniser does not round-trip

    @property
    def bits_per_byte(self) -> np.ndarray:
        """Bits per byte over all units, with shape (arms, seeds)."""
        return self.bits.sum(axis=2) / self.raw_bytes.sum()


class ArmDifference(NamedTuple):
    """The result of `compare_arms`. Every field is in bits per byte."""

    interval: Interval  # higher minus lower, over seeds and documents
    seed_interval: Interval | None  # over seeds alone; None for an n-gram model
    min_detectable_effect: float  # with 80% power
    lower_bits_per_byte: float
    higher_bits_per_byte: float


def compare_arms(
    results: StudyResults, lower: Arm, higher: Arm, language: str | None = None
) -> ArmDifference:
    """Return the bits per byte of `higher` minus those of `lower`, with a 95% interval.

    It scores the held-out documents of `language`, by default the main corpus's, that both
    tokenisers round-trip. Raises `Unavailable` if there are too few of those or too few seeds, or
    if a neural model does not beat its unigram baseline.
    """
    if lower.model != higher.model:
        raise InputError(
            f"compare_arms pairs the seeds of one model, but got {lower.model!r} and "
            f"{higher.model!r}. Give both arms the same model."
        )
    profile = results.study.profile
    language = language or profile.languages[0]
    scores = get_paired_scores(results, [lower, higher], language)
    require_trained_models(results, [lower, higher], language)
    has_seeds = lower.model in profile.trained_models
    lower_bits, higher_bits = scores.bits
    estimate = estimate_difference(higher_bits - lower_bits, scores.raw_bytes, has_seeds)
    results.evidence.rests_on(
        "intervals over: {units:,} " + scores.unit_name, units=len(scores.raw_bytes)
    )
    lower_bpb, higher_bpb = scores.bits_per_byte
    return ArmDifference(
        interval=estimate.interval,
        seed_interval=estimate.seed_interval if has_seeds else None,
        min_detectable_effect=estimate.min_detectable_effect,
        lower_bits_per_byte=float(lower_bpb.mean()),
        higher_bits_per_byte=float(higher_bpb.mean()),
    )


def estimate_difference(
    bits: np.ndarray, raw_bytes: np.ndarray, has_seeds: bool
) -> DifferenceEstimate:
    """Estimate the mean of `bits`, a (seeds, units) array of differences, per byte of text.

    `raw_bytes` has shape (units,). Raises `Unavailable` if there are too few seeds or units.
    """
    if has_seeds and len(bits) < MIN_SEED_COUNT:
        raise Unavailable(f"an interval needs {MIN_SEED_COUNT} seeds, not {len(bits)}")
    if len(raw_bytes) < MIN_RESAMPLING_UNITS:
        needs = f"{MIN_RESAMPLING_UNITS} held-out documents or passages, not {len(raw_bytes)}"
        raise Unavailable(needs=needs, remedy="score at least 20 kB")
    return estimate_over_seeds_and_documents(bits, raw_bytes)


def get_paired_scores(results: StudyResults, arms: Sequence[Arm], language: str) -> PairedScores:
    """Return the scores of `arms` on the units that every one of their tokenisers round-trips."""
    scores = [results.get_scores(arm, language) for arm in arms]
    first_scores = scores[0][0]
    unit_name = "passages" if first_scores.in_passages else "documents"
    excluded = sorted({index for seeds in scores for seed in seeds for index in seed.lossy_indices})
    if len(excluded) == len(first_scores.nats):
        raise Unavailable(needs=f"held-out {unit_name} that every tokeniser round-trips")
    if excluded:
        template = "left out: {excluded:,} " + unit_name + " that a tokeniser does not round-trip"
        results.evidence.rests_on(template, excluded=len(excluded))
    nats = np.array([[seed.nats for seed in seeds] for seeds in scores])
    return PairedScores(
        bits=np.delete(nats, excluded, axis=2) / np.log(2),
        raw_bytes=np.delete(first_scores.raw_bytes, excluded),
        unit_name=unit_name,
        excluded_count=len(excluded),
    )


def beats_unigram_baseline(results: StudyResults, arm: Arm, language: str) -> bool:
    """Return whether every seed of `arm` has fewer bits per byte than token frequencies give."""
    baseline = results.get_baseline_scores(arm, language)
    worst_score = results.bits_per_byte(arm, language).max()
    return bool(worst_score < compute_bits_per_byte(baseline.nats, baseline.raw_bytes))


def require_trained_models(results: StudyResults, arms: Sequence[Arm], language: str) -> None:
    """Raise `Unavailable` if any neural model of `arms` does not beat its unigram baseline."""
    for arm in arms:
        is_neural = arm.model in results.study.profile.trained_models
        if is_neural and not beats_unigram_baseline(results, arm, language):
            raise Unavailable(
                needs="models that beat their unigram baseline",
                remedy=f"{arm} does not, so raise its steps or change its rate",
            )
