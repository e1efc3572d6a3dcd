"""A token is absorbed when a later merge uses it to build a longer one. BottomUpLL should absorb
more of its tokens than BPE does.
"""

import pytest

from claims.judging import (
    create_paper_scale_test,
    create_retrained_report,
    each_judged,
    if_released_is_judged,
    if_retrained_is_judged,
    needs_if_released,
)
from claims.printed import METHODS_BY_NAME, Cell, cells
from claims.shared import MERGE_BASED_METHODS, check_margin
from fixtures.cases import needs
from tokclaims.analysis import vocabulary_tables
from tokclaims.analysis.orderings import AbsorptionOrdering
from tokclaims.analysis.tokeniser_sets import RELEASED_SET, TokeniserSet
from tokclaims.metrics.merge_dynamics import compute_absorption_metrics
from tokclaims.study.measures import list_measure_specs
from tokclaims.study.profile import Profile
from tokclaims.study.released import File
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import Order, order
from tokclaims.verdicts import Above, AsPrinted, Check, Claim, Evidence, Phrase, expect, reported

CLAIM = Claim("merge-dynamics", "BottomUpLL absorbs more tokens", source="Table 7", order=24)
RULE = Above("0", unit="points")

VOCABULARY_ONLY_COLUMNS = ("absorbed", "absorbed_pct", "absorbed_len5_pct", "absorbed_len10_pct")
TABLE7_CELLS = [
    cell
    for cell in cells("table7_merge_dynamics", "tokeniser")
    if cell.column in VOCABULARY_ONLY_COLUMNS
]


@needs(lambda _: [File(METHODS_BY_NAME[cell.row[0]], "128k") for cell in TABLE7_CELLS])
@pytest.mark.parametrize("cell", TABLE7_CELLS, ids=str)
@expect(lambda cell: AsPrinted().of(cell.value))
def test_released(cell: Cell, released: StudyResults, check: Check) -> None:
    file = released.file(File(METHODS_BY_NAME[cell.row[0]], "128k"))
    check(compute_absorption_metrics(file.merges, None).get(cell.column, 0))


def list_cases(tokenisers: TokeniserSet) -> list[AbsorptionOrdering]:
    bottom_up_ll = tokenisers.select("bottomupll", tokenisers.sizes[-1])
    bpe = tokenisers.select("bpe", tokenisers.sizes[-1])
    columns = "absorbed_pct", "absorbed_len10_pct", "absorbed_unused_pct"
    return [AbsorptionOrdering(column, bottom_up_ll, bpe) for column in columns]


@if_released_is_judged
@each_judged(list_cases)
@expect(RULE)
def test_released_lead(case: AbsorptionOrdering, released: StudyResults, check: Check) -> None:
    check_margin(case, released, check)


@if_retrained_is_judged
@each_judged(list_cases)
@expect(RULE)
def test_retrained(case: AbsorptionOrdering, retrained: StudyResults, check: Check) -> None:
    check_margin(case, retrained, check)


test_at_paper_scale = create_paper_scale_test(list_cases, RULE)
test_retrained_checks = create_retrained_report(list_cases, RULE)


@if_released_is_judged
@needs_if_released(lambda _: list_measure_specs(RELEASED_SET.list_tokenisers(MERGE_BASED_METHODS)))
@reported
def test_released_table(released: StudyResults, evidence: Evidence) -> None:
    files = RELEASED_SET.list_tokenisers(MERGE_BASED_METHODS)
    table = vocabulary_tables.build_absorption_table(released, files)
    note = "The shares of unused and rare tokens depend on the amount of test text."
    evidence.table("released", "Table 7 for the released files, at each size", table, note=note)


def list_bottom_up_orders(profile: Profile) -> list[Order]:
    return [order(method, profile.max_vocab_size) for method in MERGE_BASED_METHODS]


@needs(list_bottom_up_orders)
@reported
def test_our_own_table(retrained: StudyResults, evidence: Evidence) -> None:
    profile = retrained.study.profile
    title = Phrase("Table 7 for the retrained {size:k} tokenisers", size=profile.max_vocab_size)
    evidence.table(
        "retrained",
        title,
        vocabulary_tables.build_absorption_table(retrained, list_bottom_up_orders(profile)),
    )
