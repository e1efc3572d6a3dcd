"""Tables of language model results. Every model is reported, although only one is judged."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import batched, product
from typing import Any

import numpy as np
import pandas as pd

from tokclaims.analysis.bits_per_byte import (
    ALL_PAIRS,
    OBJECTIVE_MATCHED_PAIRS,
    MethodPairs,
    build_arm,
    list_arms,
    list_comparisons,
)
from tokclaims.analysis.outputs import Rows, wrap_in_dataframe
from tokclaims.analysis.paired_scores import (
    MIN_SEED_COUNT,
    PairedScores,
    estimate_difference,
    get_paired_scores,
)
from tokclaims.analysis.vocabulary_tables import get_tokeniser_columns
from tokclaims.errors import Unavailable
from tokclaims.metrics.intervals import (
    MIN_RESAMPLING_UNITS,
    compute_paired_t_interval,
    estimate_over_seeds_and_documents,
)
from tokclaims.metrics.intrinsic import compute_bits_per_byte
from tokclaims.study.downstream import Arm
from tokclaims.study.extra_arms import list_extra_arms
from tokclaims.study.profile import MAIN, Profile
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import SEED_VOCABULARIES
from tokclaims.tokenisers.methods import MAIN_METHODS, METHOD_NAMES, METHODS
from tokclaims.tokenisers.recipes import SeedVocabulary

# Each effect of the two-by-two design, as a weighted sum of bits per byte. A positive one favours
# bottom-up search, or the compression objective.
EFFECT_WEIGHTS = pd.DataFrame(
    [[-0.5, -0.5, 1], [0.5, -0.5, -1], [-0.5, 0.5, -1], [0.5, 0.5, 1]],
    index=MAIN_METHODS,
    columns=["search", "objective", "interaction"],
)
CURVE_POINT_COUNT = 12


def describe_origins(profile: Profile, models: Sequence[str]) -> str:
    """Return "released", "retrained" or both, for the tokenisers of `models` in a title."""
    return " and ".join(sorted({profile.models[name].tokenisers for name in models}))


def get_arm_columns(arm: Arm) -> dict[str, Any]:
    seed_vocabulary = arm.tokeniser.seed_vocabulary
    return {
        "model": arm.model,
        **get_tokeniser_columns(arm.tokeniser),
        "seed_vocabulary": seed_vocabulary,
    }


@wrap_in_dataframe
def build_score_table(
    results: StudyResults, models: Sequence[str], text: str = MAIN, profile: Profile | None = None
) -> Rows:
    """Yield each arm's bits per byte. `profile`, by default the study's, selects the tokenisers."""
    profile = profile or results.study.profile
    for language, arm in product(profile.get_languages(text), list_arms(profile, text, models)):
        with results.evidence.omitting(arm):
            bpb_by_seed = results.bits_per_byte(arm, language)
            row = get_arm_columns(arm) | {"language": language, "bits_per_byte": bpb_by_seed.mean()}
            if arm.model in profile.trained_models:
                baseline = results.get_baseline_scores(arm, language)
                row["sd"] = pd.Series(bpb_by_seed).std()
                row["by_seed"] = " ".join(f"{value:.4f}" for value in bpb_by_seed)
                row["unigram_model"] = compute_bits_per_byte(baseline.nats, baseline.raw_bytes)
            yield row | {"scored_bytes": sum(results.get_scores(arm, language)[0].raw_bytes)}


@wrap_in_dataframe
def build_difference_table(
    results: StudyResults,
    models: Sequence[str],
    text: str = MAIN,
    seed_vocabulary: SeedVocabulary = "branching",
    pairs: MethodPairs = ALL_PAIRS,
    profile: Profile | None = None,
) -> Rows:
    """Yield the difference in bits per byte for each of `pairs`: second method minus first.

    `profile`, by default the study's, selects the tokenisers.
    """
    profile = profile or results.study.profile
    cases = list_comparisons(profile, models, pairs, text=text, seed_vocabulary=seed_vocabulary)
    for case in cases:
        difference = f"{METHOD_NAMES[case.higher_method]} - {METHOD_NAMES[case.lower_method]}"
        with results.evidence.omitting(difference):
            estimate = estimate_contrast(case.get_scores(results), [-1, 1], case.has_seeds)
            yield case.get_model_columns() | {
                "language": case.language,
                "seed_vocabulary": seed_vocabulary,
                "difference": difference,
                **estimate,
            }


@wrap_in_dataframe
def build_extra_difference_table(results: StudyResults, models: Sequence[str]) -> Rows:
    """Yield each extra arm's bits per byte minus those of both main methods with its objective."""
    profile = results.study.profile
    for arm, method in product(list_extra_arms(profile, models), MAIN_METHODS):
        extra = arm.tokeniser
        if METHODS[method].study_recipe.objective != METHODS[extra.method].study_recipe.objective:
            continue
        seed = next(filter(profile.models[arm.model].has_seed_vocabulary, SEED_VOCABULARIES))
        base_arm = build_arm(profile, arm.model, method, extra.vocab_size, seed_vocabulary=seed)
        difference = f"{extra} - {base_arm.tokeniser}"
        with results.evidence.omitting(difference):
            scores = get_paired_scores(results, [base_arm, arm], profile.languages[0])
            row = {"model": arm.model, "vocab": extra.vocab_label, "difference": difference}
            yield row | estimate_contrast(scores, [-1, 1], has_seeds=True)


@wrap_in_dataframe
def build_effect_table(results: StudyResults) -> Rows:
    """Yield each effect of `EFFECT_WEIGHTS` for each neural model, size and seed vocabulary."""
    profile = results.study.profile
    for seed_vocabulary in SEED_VOCABULARIES:
        models = profile.list_trained_models(MAIN, complete_seed=seed_vocabulary == "complete")
        cases = list_comparisons(
            profile, models, OBJECTIVE_MATCHED_PAIRS, seed_vocabulary=seed_vocabulary
        )
        for compression, likelihood in batched(cases, 2, strict=True):
            with results.evidence.omitting(f"the {seed_vocabulary} seed"):
                arms = [*compression.get_arms(), *likelihood.get_arms()]
                scores = get_paired_scores(results, arms, compression.language)
                row = compression.get_model_columns() | {"seed_vocabulary": seed_vocabulary}
                for effect, weights in EFFECT_WEIGHTS.items():
                    estimate = estimate_contrast(scores, weights.tolist(), has_seeds=True)
                    yield row | {"effect": effect} | estimate


@wrap_in_dataframe
def build_loss_curve_table(results: StudyResults, text: str) -> Rows:
    """Yield the training loss, averaged over seeds, at up to `CURVE_POINT_COUNT` steps.

    The unit is bits per byte of training text, which is comparable across tokenisers.
    """
    for arm in list_arms(results.study.profile, text):
        with results.evidence.omitting(arm):
            curves = pd.concat(map(pd.DataFrame, results.get_loss_curves(arm)))
            mean_curve = curves.groupby("step").mean()
            steps = mean_curve.index.to_numpy()
            tokens = mean_curve["tokens"].to_numpy()
            text_bytes = mean_curve["text_bytes"].to_numpy()
            nats = mean_curve["nats"].to_numpy()
            cumulative_bits = np.cumsum(nats * np.diff(tokens, prepend=0)) / np.log(2)
            end_indices = np.unique(
                np.linspace(0, len(steps) - 1, CURVE_POINT_COUNT + 1)[1:].round()
            )
            end_indices = end_indices.astype(int)
            bpb_values = np.diff(cumulative_bits[end_indices], prepend=0) / np.diff(
                text_bytes[end_indices], prepend=0
            )
            for index, bpb in zip(end_indices, bpb_values, strict=True):
                point = {"step": int(steps[index]), "text_bytes": int(text_bytes[index])}
                yield get_arm_columns(arm) | point | {"bits_per_byte": bpb}


def estimate_contrast(
    scores: PairedScores, weights: list[float], has_seeds: bool
) -> dict[str, object]:
    """Return the mean of the arms' weighted sum, with the intervals that the data allows."""
    bits = np.tensordot(weights, scores.bits, 1)
    raw_bytes = scores.raw_bytes
    bpb_by_seed = bits.sum(axis=1) / raw_bytes.sum()
    row: dict[str, object] = {
        "mean": bpb_by_seed.mean(),
        "low": None,
        "high": None,
        "detectable": None,
    }
    with suppress(Unavailable):
        estimate = estimate_difference(bits, raw_bytes, has_seeds)
        row |= estimate.interval._asdict() | {"detectable": estimate.min_detectable_effect}
    if len(bpb_by_seed) >= MIN_SEED_COUNT:
        interval = compute_paired_t_interval(bpb_by_seed)
        row |= {"seeds_low": interval.low, "seeds_high": interval.high}
    if has_seeds and len(raw_bytes) >= MIN_RESAMPLING_UNITS:
        interval = estimate_over_seeds_and_documents(bits, raw_bytes).document_interval
        row |= {"documents_low": interval.low, "documents_high": interval.high}
    if scores.excluded_count:
        row["units_left_out"] = scores.excluded_count
    return row | {"seeds": len(bpb_by_seed) if has_seeds else None, "units": len(raw_bytes)}
