"""Does bottom-up also win under a model that only counts?

An n-gram model predicts each token from how often it followed the last few in the training text. It
is not the paper's kind of model. But it can use all the text at every vocabulary size, and has no
random seed. A first look at Wikipedia prompted this question, so on that text it is exploratory.
"""

from claims.judging import if_released_is_judged, list_retrained_bpb_checks, needs_if_released
from claims.model_reports import report_ngram_orders
from claims.shared import check_bpb, get_bpb_rule, get_paper_difference
from fixtures.cases import each, needs
from tokclaims.analysis.bits_per_byte import (
    BpbComparison,
    list_arms,
    list_ngram_comparisons,
)
from tokclaims.analysis.retrained_checks import report_retrained_checks
from tokclaims.study.downstream import Arm
from tokclaims.study.profile import MAIN, Profile
from tokclaims.study.results import StudyResults
from tokclaims.verdicts import Above, Check, Claim, Evidence, expect, reported

CLAIM = Claim(
    "ngram-bits-per-byte",
    "Bottom-up gives lower bits per byte under count-based models too",
    kind="question",
    source="Ours, after Section 7.2",
    partly_from=1,
    order=8,
    headline=True,
)


def list_judged_cases(profile: Profile) -> list[BpbComparison]:
    return list_ngram_comparisons(
        profile.with_released_ngrams() if profile.judges_released_files else profile
    )


def list_ngram_arms(profile: Profile) -> list[Arm]:
    return list_arms(profile, MAIN, profile.list_ngram_models(MAIN))


@each(list_judged_cases)
@expect(get_bpb_rule)
def test_bpb(case: BpbComparison, downstream: StudyResults, check: Check) -> None:
    check_bpb(case, downstream, check)


@needs(list_judged_cases)
@expect(Above("0", unit="bits per byte"))
def test_at_paper_scale(downstream: StudyResults, check: Check) -> None:
    downstream.study.require_paper_scale()
    intervals = [
        case.compute_measurement(downstream, get_paper_difference(case)).value
        for case in list_judged_cases(downstream.study.profile)
    ]
    check(min(interval.low for interval in intervals))


@if_released_is_judged
@needs(list_ngram_comparisons)
@reported
def test_retrained_checks(downstream: StudyResults, evidence: Evidence) -> None:
    cases = list_ngram_comparisons(downstream.study.profile)
    report_retrained_checks(evidence, list_retrained_bpb_checks(downstream, cases))


@if_released_is_judged
@needs_if_released(lambda profile: list_ngram_arms(profile.with_released_ngrams()))
@reported
def test_released_orders(downstream: StudyResults) -> None:
    report_ngram_orders(downstream, downstream.study.profile.with_released_ngrams(), "released-")


@needs(list_ngram_arms)
@reported
def test_orders(downstream: StudyResults) -> None:
    report_ngram_orders(downstream, downstream.study.profile)
