"""Comparisons of the bits per byte that two tokenisers give the same language model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from tokclaims.analysis.outputs import CheckInput
from tokclaims.analysis.paired_scores import (
    MIN_SEED_COUNT,
    PairedScores,
    compare_arms,
    get_paired_scores,
    require_trained_models,
)
from tokclaims.errors import MissingEvidence, Unavailable
from tokclaims.estimates import Interval
from tokclaims.formatting import Phrase
from tokclaims.metrics.intervals import compute_paired_t_interval
from tokclaims.study.downstream import Arm
from tokclaims.study.extra_arms import list_extra_arms
from tokclaims.study.model_settings import RELEASED_VOCAB_SIZES
from tokclaims.study.profile import MAIN, MIX, Profile
from tokclaims.study.released import select_file
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import SEED_VOCABULARIES, order
from tokclaims.tokenisers.methods import MAIN_METHODS, METHOD_NAMES
from tokclaims.tokenisers.recipes import SeedVocabulary

MethodPairs = Sequence[tuple[str, str]]  # (the method claimed to be lower, the higher one)
OBJECTIVE_MATCHED_PAIRS = [("bpe", "topdowncomp"), ("bottomupll", "unigramlm")]
OBJECTIVE_CROSSED_PAIRS = [("bottomupll", "topdowncomp"), ("bpe", "unigramlm")]
ALL_PAIRS = OBJECTIVE_MATCHED_PAIRS + OBJECTIVE_CROSSED_PAIRS


@dataclass(frozen=True)
class BpbComparison:
    """Bits per byte of `higher_method` minus `lower_method`, with a 95% interval.

    The interval covers both seeds and documents.
    """

    lower_method: str
    higher_method: str
    language: str
    text: str
    arms: Sequence[Arm] = ()  # (lower, higher); empty if the profile has no such model
    uses_bfloat16: bool = False
    has_seeds: bool = True

    def get_model_columns(self) -> dict[str, object]:
        return {
            "model": self.arms[0].model,
            "vocab": self.arms[0].tokeniser.vocab_label,
        }

    def get_arms(self) -> Sequence[Arm]:
        """Return `arms`. Raises `MissingEvidence` if the profile has no model to compare."""
        if not self.arms:
            profile = "multilingual" if self.text == MIX else "quick"
            raise MissingEvidence("models trained on this text", profile=profile)
        return self.arms

    def get_scores(self, results: StudyResults) -> PairedScores:
        return get_paired_scores(results, self.get_arms(), self.language)

    def get_judged_scores(self, results: StudyResults) -> PairedScores:
        """Return the scores. Raises `Unavailable` unless each model beats its unigram baseline."""
        scores = self.get_scores(results)
        require_trained_models(results, self.arms, self.language)
        return scores

    def compute_measurement(
        self, results: StudyResults, paper_difference: float
    ) -> CheckInput[Interval]:
        """Return the interval. The paper's value, `paper_difference`, appears in the detail."""
        lower, higher = self.get_arms()
        difference = compare_arms(results, lower, higher, self.language)
        lower_name = METHOD_NAMES[self.lower_method]
        higher_name = METHOD_NAMES[self.higher_method]
        template = f"{lower_name} {{lower:.4f}}, {higher_name} {{higher:.4f}}; "
        fields = {
            "lower": difference.lower_bits_per_byte,
            "higher": difference.higher_bits_per_byte,
        }
        if seed_interval := difference.seed_interval:
            template += "over seeds alone {seeds_low:.4f} to {seeds_high:.4f}; "
            fields |= {"seeds_low": seed_interval.low, "seeds_high": seed_interval.high}
        template += "it could detect {detectable:.4f}, and the paper found {papers:.4f}"
        detail = Phrase(
            template, **fields, detectable=difference.min_detectable_effect, papers=paper_difference
        )
        return CheckInput(difference.interval, detail)

    def __str__(self) -> str:
        id_parts = list(map(str, self.get_model_columns().values())) if self.arms else []
        if self.text == MIX:
            id_parts.append(self.language)
        return "-".join(
            [*id_parts, METHOD_NAMES[self.lower_method], "below", METHOD_NAMES[self.higher_method]]
        )


@dataclass(frozen=True)
class PaperScaleComparison:
    """Base of the two checks in the paper's criterion, which allows models with a single seed."""

    comparisons: Sequence[BpbComparison]

    def compute_differences(self, results: StudyResults) -> list[np.ndarray]:
        """Return each comparison's difference in bits per byte, with shape (seeds,)."""
        results.study.require_paper_scale()
        scores = (case.get_judged_scores(results).bits_per_byte for case in self.comparisons)
        return [high - low for low, high in scores]


class SignAgreement(PaperScaleComparison):
    """The percentage of comparisons whose mean has the claimed sign."""

    def compute_measurement(self, results: StudyResults) -> CheckInput[float]:
        means = [differences.mean() for differences in self.compute_differences(results)]
        detail = Phrase("of {count} comparisons", count=len(means))
        return CheckInput(compute_positive_percent(means), detail)

    def __str__(self) -> str:
        return "at-paper-scale"


class ContradictionCount(PaperScaleComparison):
    """The number of comparisons whose interval over seeds lies entirely below zero."""

    def compute_measurement(self, results: StudyResults) -> CheckInput[float]:
        intervals = [
            compute_paired_t_interval(differences)
            for differences in self.compute_differences(results)
            if len(differences) >= MIN_SEED_COUNT
        ]
        if not intervals:
            raise Unavailable(f"no model has the {MIN_SEED_COUNT} seeds that an interval needs")
        detail = Phrase("of {count} seed intervals", count=len(intervals))
        return CheckInput(count_contradictions(intervals), detail)

    def __str__(self) -> str:
        return "at-paper-scale-uncontradicted"


Comparison = BpbComparison | SignAgreement | ContradictionCount


def compute_positive_percent(means: Sequence[float]) -> float:
    return 100 * sum(mean > 0 for mean in means) / len(means)


def count_contradictions(intervals: Sequence[Interval]) -> int:
    return sum(interval.high < 0 for interval in intervals)


def build_arm(
    profile: Profile,
    model: str,
    method: str,
    vocab_size: int,
    *,
    text: str = MAIN,
    seed_vocabulary: SeedVocabulary = "branching",
) -> Arm:
    """Return `model` on the tokeniser of `method`. No released file has the complete seed."""
    if profile.models[model].tokenisers == "released" and seed_vocabulary == "branching":
        return Arm(model, select_file(method, vocab_size, text))
    return Arm(model, order(method, vocab_size, seed_vocabulary, text=text))


def list_comparisons(
    profile: Profile,
    models: Sequence[str],
    pairs: MethodPairs,
    text: str = MAIN,
    seed_vocabulary: SeedVocabulary = "branching",
) -> list[BpbComparison]:
    """Return a comparison for each of `models`, vocabulary size, language and pair of methods.

    If `models` is empty, the comparisons have no arms, so their checks are reported as untested.
    """
    language_pairs = list(product(profile.get_languages(text), pairs))
    comparisons = []
    for name in profile.select_by_seed_vocabulary(models, seed_vocabulary):
        settings = profile.trained_models.get(name)
        sizes = profile.get_vocab_sizes(name, text)
        for size, (language, (lower_method, higher_method)) in product(sizes, language_pairs):
            arms = [
                build_arm(profile, name, method, size, text=text, seed_vocabulary=seed_vocabulary)
                for method in (lower_method, higher_method)
            ]
            comparison = BpbComparison(
                lower_method=lower_method,
                higher_method=higher_method,
                language=language,
                text=text,
                arms=arms,
                uses_bfloat16=bool(settings and settings.uses_bfloat16),
                has_seeds=bool(settings),
            )
            comparisons.append(comparison)
    return comparisons or [
        BpbComparison(lower_method, higher_method, language=language, text=text)
        for language, (lower_method, higher_method) in language_pairs
    ]


def list_judged_comparisons(
    profile: Profile, pairs: MethodPairs, seed_vocabulary: SeedVocabulary = "branching"
) -> list[Comparison]:
    """Return the comparisons of neural models on the main text that decide a verdict."""
    names = profile.list_trained_models(MAIN, complete_seed=seed_vocabulary == "complete")
    names = profile.select_by_seed_vocabulary(names, seed_vocabulary)
    judged_comparisons, all_comparisons = (
        list_comparisons(profile, models, pairs, seed_vocabulary=seed_vocabulary)
        for models in (profile.select_judged_models(names), profile.drop_variants(names))
    )
    return _add_paper_scale_comparisons(profile, judged_comparisons, all_comparisons)


def list_ngram_comparisons(
    profile: Profile, seed_vocabulary: SeedVocabulary = "branching"
) -> list[BpbComparison]:
    names = profile.select_judged_ngram_models(MAIN, complete_seed=seed_vocabulary == "complete")
    return list_comparisons(
        profile, names, OBJECTIVE_MATCHED_PAIRS, seed_vocabulary=seed_vocabulary
    )


def list_complete_seed_comparisons(profile: Profile) -> list[Comparison]:
    """Return the n-gram and neural comparisons from the complete seed.

    If no neural model uses that seed, only the last neural check, which is at paper scale, remains.
    """
    neural_comparisons = list_judged_comparisons(profile, OBJECTIVE_MATCHED_PAIRS, "complete")
    if not profile.list_trained_models(MAIN, complete_seed=True):
        neural_comparisons = neural_comparisons[-1:]
    return [*list_ngram_comparisons(profile, "complete"), *neural_comparisons]


def list_multilingual_comparisons(profile: Profile) -> list[Comparison]:
    """Return the judged comparisons on the mix, which use the released files if there are any."""
    if profile.judges_released_mix:
        return list_mix_comparisons(profile.with_released_ngrams(), *RELEASED_VOCAB_SIZES[MIX])
    return list_mix_comparisons(profile, profile.max_vocab_size)


def list_mix_comparisons(profile: Profile, vocab_size: int) -> list[Comparison]:
    """Return those of a neural model that has `vocab_size`, or else those of the n-gram model."""
    names = [
        name
        for name in profile.list_trained_models(MIX)
        if vocab_size in profile.get_vocab_sizes(name, MIX)
    ]
    judged_models = profile.select_judged_models(names) or profile.select_judged_ngram_models(MIX)

    def list_at_size(models: list[str]) -> list[BpbComparison]:
        cases = list_comparisons(profile, models, OBJECTIVE_MATCHED_PAIRS, MIX)
        return [
            case
            for case in cases
            if all(arm.tokeniser.vocab_size == vocab_size for arm in case.arms)
        ]

    all_comparisons = list_at_size(profile.drop_variants(names))
    return _add_paper_scale_comparisons(profile, list_at_size(judged_models), all_comparisons)


def _add_paper_scale_comparisons(
    profile: Profile, judged_comparisons: list[BpbComparison], all_comparisons: list[BpbComparison]
) -> list[Comparison]:
    """Add the paper's criterion. On the authors' splits, it replaces `judged_comparisons`."""
    if profile.uses_authors_splits:
        return [SignAgreement(all_comparisons), ContradictionCount(all_comparisons)]
    return [*judged_comparisons, SignAgreement(all_comparisons)]


def list_arms(profile: Profile, text: str = MAIN, models: Sequence[str] | None = None) -> list[Arm]:
    """Return the arms of `models`: by default, every neural model on `text`. Extra arms last."""
    models = profile.list_trained_models(text) if models is None else models
    extra_arms = list_extra_arms(profile, models) if text == MAIN else []
    arms = (
        build_arm(profile, name, method, size, text=text, seed_vocabulary=seed_vocabulary)
        for name in models
        for size in profile.get_vocab_sizes(name, text)
        for seed_vocabulary in (SEED_VOCABULARIES if text == MAIN else SEED_VOCABULARIES[:1])
        if profile.models[name].has_seed_vocabulary(seed_vocabulary)
        for method in MAIN_METHODS
    )
    return list(dict.fromkeys([*arms, *extra_arms]))
