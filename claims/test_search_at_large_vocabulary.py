"""At large vocabularies, either bottom-up method should beat either top-down one on both
objectives: fewer tokens on test text, and a lower log-likelihood cost.
"""

from claims.judging import create_paper_scale_test, create_retrained_report, each_judged
from claims.shared import check_margin
from tokclaims.analysis.orderings import MetricOrdering, list_bottom_up_orderings
from tokclaims.study.results import StudyResults
from tokclaims.verdicts import Above, Check, Claim, expect

CLAIM = Claim(
    "search-at-large-vocabulary",
    "At large vocabularies bottom-up wins both measures",
    source="Section 7.1, Table 1",
    order=21,
    headline=True,
)
RULE = Above("0", unit="%")


@each_judged(list_bottom_up_orderings)
@expect(RULE)
def test_lead(case: MetricOrdering, released: StudyResults, check: Check) -> None:
    check_margin(case, released, check)


test_at_paper_scale = create_paper_scale_test(list_bottom_up_orderings, RULE)
test_retrained_checks = create_retrained_report(list_bottom_up_orderings, RULE)
