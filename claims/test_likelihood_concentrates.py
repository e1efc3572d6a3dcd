"""Within each search, the likelihood method should rely more on a few common tokens. So its counts
fall more steeply with rank (Zipf alpha), its entropy is lower, fewer tokens cover half of the text,
and its vocabulary's entries are longer.
"""

from claims.judging import (
    create_paper_scale_test,
    create_retrained_report,
    each_judged,
    if_released_is_judged,
    needs_if_released,
)
from claims.shared import check_margin
from fixtures.cases import needs
from tokclaims.analysis import vocabulary_tables
from tokclaims.analysis.orderings import MetricOrdering
from tokclaims.analysis.tokeniser_sets import RELEASED_SET, TokeniserSet, get_retrained_set
from tokclaims.study.results import StudyResults
from tokclaims.tokenisers.methods import BOTTOM_UP_METHODS, MAIN_METHODS, TOP_DOWN_METHODS
from tokclaims.verdicts import Above, Check, Claim, Plot, expect, reported

CLAIM = Claim(
    "likelihood-concentrates",
    "Likelihood concentrates the distribution",
    source="Section 7.1, Figure 2",
    order=22,
)
RULE = Above("0", unit="%")


def list_cases(tokenisers: TokeniserSet) -> list[MetricOrdering]:
    pairs = [
        [tokenisers.select(method, size) for method in methods]
        for size in tokenisers.sizes
        for methods in (BOTTOM_UP_METHODS, TOP_DOWN_METHODS)
    ]
    cases = []
    for compression, likelihood in pairs:
        cases.append(MetricOrdering("zipf_alpha", compression, likelihood))
        cases += [
            MetricOrdering(column, likelihood, compression) for column in ("entropy", "coverage50")
        ]
        cases.append(MetricOrdering("token_length", compression, likelihood))
    return cases


@each_judged(list_cases)
@expect(RULE)
def test_lead(case: MetricOrdering, released: StudyResults, check: Check) -> None:
    check_margin(case, released, check)


test_at_paper_scale = create_paper_scale_test(list_cases, RULE)
test_retrained_checks = create_retrained_report(list_cases, RULE)


def report_rank_frequency(results: StudyResults, tokenisers: TokeniserSet, name: str) -> None:
    caption = (
        f"How often each token of the {tokenisers.origin} tokenisers occurs in test text, from the "
        "commonest to the rarest. Neither way is better: the paper expects the likelihood methods' "
        "curves to fall more steeply."
    )
    plot = Plot(
        name, caption, "lines", "rank", ["count"], series=["tokeniser"], panels=["vocab"], log="xy"
    )
    curves = vocabulary_tables.build_rank_frequency_table(
        results, tokenisers.list_tokenisers(MAIN_METHODS)
    )
    title = f"Count at each rank, for the {tokenisers.origin} tokenisers"
    results.evidence.table(name, title, curves, plot=plot)


@if_released_is_judged
@needs_if_released(lambda _: list_cases(RELEASED_SET))
@reported
def test_released_rank_frequency(released: StudyResults) -> None:
    report_rank_frequency(released, RELEASED_SET, "released-rank-frequency")


@needs(lambda profile: list_cases(get_retrained_set(profile)))
@reported
def test_rank_frequency(retrained: StudyResults) -> None:
    report_rank_frequency(retrained, get_retrained_set(retrained.study.profile), "rank-frequency")
