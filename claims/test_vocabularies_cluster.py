"""At the largest size, two methods with the same search should share more of their vocabularies
than two with different searches do.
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
from tokclaims.analysis.orderings import OverlapOrdering, list_overlap_orderings
from tokclaims.analysis.tokeniser_sets import RELEASED_SET
from tokclaims.study.profile import Profile
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import Order, order
from tokclaims.tokenisers.methods import PAPER_METHODS
from tokclaims.verdicts import Above, Check, Claim, Evidence, Phrase, Plot, expect, reported

CLAIM = Claim(
    "vocabularies-cluster",
    "Vocabularies cluster by search",
    source="Section 7.1, Figure 3",
    order=23,
)
RULE = Above("0", unit="points")
EXPECTATION = "The paper expects the most (the darkest) between methods with the same search."


@each_judged(list_overlap_orderings)
@expect(RULE)
def test_closer(case: OverlapOrdering, released: StudyResults, check: Check) -> None:
    check_margin(case, released, check)


test_at_paper_scale = create_paper_scale_test(list_overlap_orderings, RULE)
test_retrained_checks = create_retrained_report(list_overlap_orderings, RULE)


@if_released_is_judged
@needs_if_released(lambda _: RELEASED_SET.list_tokenisers(PAPER_METHODS))
@reported
def test_released_overlaps(released: StudyResults, evidence: Evidence) -> None:
    title = "Overlap of the released vocabularies, in percent"
    caption = f"{title}. {EXPECTATION}"
    plot = Plot("released-overlaps", caption, kind="matrix", x="tokeniser", panels=["vocab"])
    for size in RELEASED_SET.sizes:
        files = [RELEASED_SET.select(method, size) for method in PAPER_METHODS]
        table = vocabulary_tables.build_overlap_table(released, files)
        table.insert(0, "vocab", files[0].vocab_label)
        evidence.table("released-overlaps", title, table, plot=plot)


def list_paper_method_orders(profile: Profile) -> list[Order]:
    return [order(method, profile.max_vocab_size) for method in PAPER_METHODS]


@needs(list_paper_method_orders)
@reported
def test_overlaps(retrained: StudyResults, evidence: Evidence) -> None:
    profile = retrained.study.profile
    size = profile.max_vocab_size
    table = vocabulary_tables.build_overlap_table(retrained, list_paper_method_orders(profile))
    title = Phrase("Overlap of the retrained {size:k} vocabularies, in percent", size=size)
    plot = Plot("overlaps", f"{title}. {EXPECTATION}", kind="matrix", x="tokeniser")
    evidence.table("overlaps", title, table, plot=plot)
