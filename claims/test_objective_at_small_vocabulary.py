"""At a small vocabulary, compression methods give the fewest tokens, and likelihood methods the
lowest log-likelihood cost."""

from itertools import product

from claims.judging import (
    create_paper_scale_test,
    create_retrained_report,
    each_judged,
)
from claims.shared import check_margin
from tokclaims.analysis.orderings import MetricOrdering
from tokclaims.analysis.tokeniser_sets import TokeniserSet
from tokclaims.study.results import StudyResults
from tokclaims.verdicts import Above, Check, Claim, expect

CLAIM = Claim(
    "objective-at-small-vocabulary",
    "At a small vocabulary each objective wins its own measure",
    source="Section 7.1, Table 1",
    order=20,
)
RULE = Above("0", unit="%")


def list_cases(tokenisers: TokeniserSet) -> list[MetricOrdering]:
    size = tokenisers.sizes[0]
    compression = [tokenisers.select(method, size) for method in ("bpe", "topdowncomp")]
    likelihood = [tokenisers.select(method, size) for method in ("bottomupll", "unigramlm")]
    return [MetricOrdering("tokens", *pair) for pair in product(compression, likelihood)] + [
        MetricOrdering("log_likelihood_bits", *pair) for pair in product(likelihood, compression)
    ]


@each_judged(list_cases)
@expect(RULE)
def test_lead(case: MetricOrdering, released: StudyResults, check: Check) -> None:
    check_margin(case, released, check)


test_at_paper_scale = create_paper_scale_test(list_cases, RULE)
test_retrained_checks = create_retrained_report(list_cases, RULE)
