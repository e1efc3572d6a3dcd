"""We train the same language model on each of the four tokenisers. The claim is that changing the
search moves its bits per byte more than changing the objective does. That is so exactly when each
bottom-up method also beats the top-down method with the other objective, which is what we check.
"""

from claims.shared import check_bpb, get_bpb_drift, get_bpb_rule
from fixtures.cases import each, needs
from tokclaims.analysis import model_tables
from tokclaims.analysis.bits_per_byte import (
    OBJECTIVE_CROSSED_PAIRS,
    Comparison,
    list_arms,
    list_judged_comparisons,
)
from tokclaims.study.results import StudyResults
from tokclaims.verdicts import Check, Claim, Evidence, expect, reported

CLAIM = Claim(
    "search-dominates",
    "Search matters more than objective downstream",
    source="Section 7.2, Table 2",
    partly_from=1,
    order=1,
    earlier="Not confirmed",
    headline=True,
)


@each(lambda profile: list_judged_comparisons(profile, OBJECTIVE_CROSSED_PAIRS))
@expect(get_bpb_rule, drift=get_bpb_drift)
def test_bpb(case: Comparison, downstream: StudyResults, check: Check) -> None:
    check_bpb(case, downstream, check)


@needs(list_arms)
@reported
def test_effects(downstream: StudyResults, evidence: Evidence) -> None:
    title = "Effects in bits per byte: positive favours bottom-up search, or compression"
    evidence.table("effects", title, model_tables.build_effect_table(downstream))
