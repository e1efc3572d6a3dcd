"""Tables that compare the files of `--tokeniser` with a study's own tokenisers."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from tokclaims.analysis.bits_per_byte import build_arm
from tokclaims.analysis.model_tables import estimate_contrast
from tokclaims.analysis.outputs import Rows
from tokclaims.analysis.paired_scores import get_paired_scores
from tokclaims.errors import Unavailable
from tokclaims.metrics.intrinsic import compute_bits_per_byte, compute_vocabulary_overlap
from tokclaims.study.downstream import Arm, uses_checkpoints
from tokclaims.study.evaluation_texts import EvaluationText
from tokclaims.study.measures import MeasureSpec
from tokclaims.study.model_settings import RELEASED_VOCAB_SIZES
from tokclaims.study.profile import MAIN, MIX, Profile
from tokclaims.study.released import select_file
from tokclaims.study.requirements import Requirement, TokeniserSource
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import order
from tokclaims.study.study_run import StudyRun
from tokclaims.study.user_files import (
    UserFile,
    UserMeasureSpec,
    get_round_trip_errors,
    list_user_files,
)
from tokclaims.tokenisers.foreign_files import list_byte_level_entries
from tokclaims.tokenisers.methods import MAIN_METHODS

# The intervals over seeds alone and over documents alone, which only a neural model has.
PARTIAL_INTERVAL_COLUMNS = ("seeds_low", "seeds_high", "documents_low", "documents_high")


class UserComparison(NamedTuple):
    """One model on a user's file, and on the study's BPE of the nearest size."""

    user: Arm
    bpe: Arm
    language: str


def find_nearest_size(sizes: Iterable[int], vocab_size: int) -> int:
    """Return the one of `sizes` that is nearest to `vocab_size`; of two, the smaller."""
    return min(sorted(sizes), key=lambda size: abs(size - vocab_size))


def list_peers(profile: Profile, file: UserFile) -> list[TokeniserSource]:
    """Return the study's four tokenisers of the nearest size, and any released ones likewise."""
    size = find_nearest_size(profile.sizes, file.vocab_size)
    peers: list[TokeniserSource] = [order(method, size) for method in MAIN_METHODS]
    if profile.released:
        size = find_nearest_size(RELEASED_VOCAB_SIZES[MAIN], file.vocab_size)
        peers += [select_file(method, size, MAIN) for method in MAIN_METHODS]
    return peers


def list_measure_specs(study: StudyRun) -> list[MeasureSpec]:
    files = list_user_files(study)
    peers = dict.fromkeys(peer for file in files for peer in list_peers(study.profile, file))
    return [_build_measure_spec(tokeniser) for tokeniser in (*files, *peers)]


def list_user_comparisons(study: StudyRun) -> list[UserComparison]:
    """Return a comparison for each model and file: on the main text, unless it has only the mix."""
    profile = study.profile
    comparisons = []
    for name, model in profile.models.items():
        text = MAIN if MAIN in model.texts else MIX
        for file, language in product(list_user_files(study, text), profile.get_languages(text)):
            size = find_nearest_size(profile.get_vocab_sizes(name, text), file.vocab_size)
            bpe = build_arm(profile, name, "bpe", size, text=text)
            comparisons.append(UserComparison(Arm(name, file), bpe, language))
    return comparisons


def list_model_requirements(study: StudyRun) -> list[Requirement]:
    """Return the arms to train, and the measurements that show what each user's file loses."""
    requirements: list[Requirement] = []
    for user, bpe, _ in list_user_comparisons(study):
        if not uses_checkpoints(study.profile, user):
            requirements += [user, bpe, _build_measure_spec(bpe.tokeniser)]
            requirements += [
                _build_measure_spec(user.tokeniser, on) for on in ("held out", "training")
            ]
    return requirements


def iter_measure_rows(results: StudyResults) -> Rows:
    for spec in list_measure_specs(results.study):
        with results.evidence.omitting(spec.tokeniser):
            yield _get_identity_columns(results, spec.tokeniser) | results.run_spec(spec).metrics


def iter_overlap_rows(results: StudyResults) -> Rows:
    """Yield the overlap, in both directions, of each user's file with its peers and the others."""
    files = list_user_files(results.study)
    entries: dict[TokeniserSource, list[str]] = {
        file: list_byte_level_entries(file.file) for file in files
    }
    for file in files:
        other_files = [other for other in files if other != file]
        for other in [*list_peers(results.study.profile, file), *other_files]:
            with results.evidence.omitting(f"{file} and {other}"):
                other_entries = entries.get(other) or results.entries(other)
                yield _get_identity_columns(results, file) | {
                    "other": str(other),
                    "other_vocab": len(other_entries),
                    "other_lossless": _get_identity_columns(results, other).get("lossless"),
                    "in_other_pct": compute_vocabulary_overlap(entries[file], other_entries),
                    "of_other_pct": compute_vocabulary_overlap(other_entries, entries[file]),
                }


def iter_score_rows(results: StudyResults) -> Rows:
    """Yield the bits per byte of each user's file and its BPE, on all the text that is scored."""
    scored_arms = dict.fromkeys(
        (arm, language)
        for user, bpe, language in list_user_comparisons(results.study)
        for arm in ([user] if uses_checkpoints(results.study.profile, user) else [user, bpe])
    )
    for arm, language in scored_arms:
        with results.evidence.omitting(f"{arm.model} on {arm.tokeniser}"):
            row = {"bits_per_byte": results.bits_per_byte(arm, language).mean()}
            if arm.model in results.study.profile.trained_models:
                baseline = results.get_baseline_scores(arm, language)
                row["unigram_model"] = compute_bits_per_byte(baseline.nats, baseline.raw_bytes)
            yield _get_arm_columns(results, arm, language) | row


def iter_difference_rows(results: StudyResults) -> Rows:
    """Yield each user's file's bits per byte minus its BPE's, on the text that both round-trip."""
    profile = results.study.profile
    for user, bpe, language in list_user_comparisons(results.study):
        with results.evidence.omitting(f"{user.model} on {user.tokeniser}"):
            scores = get_paired_scores(results, [user, bpe], language)
            has_seeds = user.model in profile.trained_models
            estimate = estimate_contrast(scores, [1, -1], has_seeds)
            yield _get_arm_columns(results, user, language) | {
                "reference": str(bpe.tokeniser),
                "reference_vocab": len(results.entries(bpe.tokeniser)),
                "reference_parameters": _count_parameters(profile, bpe),
                **estimate,
                **{column: estimate.get(column) for column in PARTIAL_INTERVAL_COLUMNS},
            }


def _build_measure_spec(tokeniser: TokeniserSource, on: EvaluationText = "held out") -> MeasureSpec:
    if isinstance(tokeniser, UserFile):
        return UserMeasureSpec(tokeniser, on)
    return MeasureSpec(tokeniser, on)


def _get_identity_columns(results: StudyResults, tokeniser: TokeniserSource) -> dict[str, object]:
    """Return the name and size of `tokeniser`, and what it loses of the held-out text."""
    columns: dict[str, object] = {
        "tokeniser": str(tokeniser),
        "vocab": len(results.entries(tokeniser)),
    }
    with suppress(Unavailable):  # count tables cannot show it, and the columns stay empty
        measured = results.run_spec(_build_measure_spec(tokeniser))
        lost_percent = get_round_trip_errors(measured).compute_lost_percent(measured.raw_bytes)
        columns |= {"lossless": measured.is_lossless, "lost_pct": lost_percent}
    return columns


def _get_arm_columns(results: StudyResults, arm: Arm, language: str) -> dict[str, object]:
    return {
        "model": arm.model,
        **_get_identity_columns(results, arm.tokeniser),
        "parameters": _count_parameters(results.study.profile, arm),
        "language": language,
    }


def _count_parameters(profile: Profile, arm: Arm) -> int | None:
    """Return the parameter count of a neural model, or None for an n-gram model."""
    settings = profile.trained_models.get(arm.model)
    return settings.spec.parameters(arm.tokeniser.model_vocab_size) if settings else None
