"""Tests for the claims that are judged on the released files, in a study that has them."""

from collections.abc import Callable, Sequence
from functools import partial

import pytest

from claims.shared import get_bpb_rule, get_paper_difference
from fixtures.cases import collect_if, each, needs
from tokclaims.analysis.bits_per_byte import BpbComparison, Comparison
from tokclaims.analysis.orderings import Ordering
from tokclaims.analysis.retrained_checks import UnjudgedCheck, report_retrained_checks
from tokclaims.analysis.tokeniser_sets import TokeniserSet, get_judged_set, get_retrained_set
from tokclaims.errors import MissingEvidence
from tokclaims.study.profile import MIN_DOCUMENT_COUNT, Profile
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import Order
from tokclaims.verdicts import Check, Evidence, Rule, expect, reported

OrderingFactory = Callable[[TokeniserSet], Sequence[Ordering]]

if_released_is_judged = collect_if(lambda profile: profile.judges_released_files)
if_retrained_is_judged = collect_if(lambda profile: not profile.judges_released_files)


def each_judged(list_cases: OrderingFactory) -> pytest.MarkDecorator:
    return each(lambda profile: list_cases(get_judged_set(profile)))


def needs_if_released(list_work: Callable[[Profile], Sequence[object]]) -> pytest.MarkDecorator:
    """Declare `list_work(profile)` only for a profile that judges the released files."""
    return needs(lambda profile: list_work(profile) if profile.judges_released_files else [])


def require_released_files(profile: Profile) -> None:
    """Raise `MissingEvidence` unless `profile` judges the released files."""
    if not profile.judges_released_files:
        missing = f"the authors' tokenisers with {MIN_DOCUMENT_COUNT:,} FineWeb-Edu documents"
        raise MissingEvidence(missing, profile="replication-short")


def create_paper_scale_test(list_cases: OrderingFactory, rule: Rule) -> Callable[..., None]:
    """Create the check that keeps retrained tokenisers from confirming a claim on other text."""

    @if_retrained_is_judged
    @needs(lambda profile: list_cases(get_retrained_set(profile)))
    @expect(rule)
    def test(retrained: StudyResults, check: Check) -> None:
        profile = retrained.study.profile
        if not retrained.study.is_at_paper_scale:
            require_released_files(profile)  # they are the cheapest evidence at that scale
        cases = list_cases(get_retrained_set(profile))
        check(min(case.compute_margin(retrained).value for case in cases))

    return test


def create_retrained_report(list_cases: OrderingFactory, rule: Rule) -> Callable[..., None]:
    """Create a test that reports the retrained tokenisers beside the judged released files."""

    @if_released_is_judged
    @needs(lambda profile: list_cases(get_retrained_set(profile)))
    @reported
    def test(retrained: StudyResults, evidence: Evidence) -> None:
        checks = [
            UnjudgedCheck(str(case), rule, partial(case.compute_margin, retrained))
            for case in list_cases(get_retrained_set(retrained.study.profile))
        ]
        report_retrained_checks(evidence, checks)

    return test


def list_retrained_bpb_checks(
    results: StudyResults, cases: Sequence[Comparison]
) -> list[UnjudgedCheck]:
    """Return a check for each of `cases` that compares two retrained tokenisers."""
    return [
        UnjudgedCheck(
            str(case),
            get_bpb_rule(case),
            partial(case.compute_measurement, results, get_paper_difference(case)),
        )
        for case in cases
        if isinstance(case, BpbComparison)
        and any(isinstance(arm.tokeniser, Order) for arm in case.arms)
    ]
