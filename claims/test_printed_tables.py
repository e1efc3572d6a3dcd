"""The paper's numbers agree with each other, by interval arithmetic on their printed digits.

This measures nothing, so it lends no support to any other claim.
"""

import operator
import statistics

import pytest

from claims.printed import Cell, cells, column, rows
from tokclaims.analysis.interval_arithmetic import compute_stdev_interval, propagate_interval
from tokclaims.verdicts import AtMost, Check, Claim, Consistent, Equals, Evidence, expect

CLAIM = Claim(
    "printed-tables",
    "The paper's numbers agree with each other",
    kind="audit",
    source="Tables 1, 2, 5, 9 and 10",
    order=40,
)

INTRINSIC_TABLES = {
    "english": "table1_intrinsic_english",
    "multilingual": "table5_intrinsic_multilingual",
}
INTRINSIC_ROWS = {
    f"{text}-{row['vocab']}-{row['tokeniser']}": row
    for text, table in INTRINSIC_TABLES.items()
    for row in rows(table)
}
TABLE2_BPB = column("table2_downstream_english", "bpb", "model", "vocab", "tokeniser")
TABLE10_ROWS = {row["tokeniser"]: row for row in rows("table10_seeds_1b")}
TABLE9_ROWS = {
    "{model}-{bottom_up}-{top_down}".format(**row): row for row in rows("table9_bootstrap")
}
TOP_DOWN_COUNTERPARTS = {"BPE": "TopDownComp", "BottomUpLL": "UnigramLM"}
MATCHED_BPB_PAIRS = [
    (bpb, TABLE2_BPB[model, vocab, TOP_DOWN_COUNTERPARTS[name]])
    for (model, vocab, name), bpb in TABLE2_BPB.items()
    if name in TOP_DOWN_COUNTERPARTS
]
TOP_DOWN_WINS = [
    (bottom_up, top_down)
    for bottom_up, top_down in MATCHED_BPB_PAIRS
    if float(bottom_up) >= float(top_down)
]


@pytest.fixture(autouse=True)
def _record_evidence_boundary(evidence: Evidence) -> None:
    evidence.rests_on("the printed digits alone")


@pytest.mark.parametrize("row", INTRINSIC_ROWS)
@expect(lambda row: Consistent().of(INTRINSIC_ROWS[row]["log_likelihood_bits"]))
def test_entropy_times_tokens(row: str, check: Check) -> None:
    values = INTRINSIC_ROWS[row]
    check(propagate_interval(operator.mul, values["entropy"], values["tokens"]))


@pytest.mark.parametrize("text", INTRINSIC_TABLES)
@expect(AtMost("0", unit="bytes"))
def test_one_test_set(text: str, check: Check) -> None:
    """The gap between the sizes that the rows imply: negative when some size fits them all."""
    sizes = [
        propagate_interval(operator.mul, row["bytes_per_token"], row["tokens"])
        for row in rows(INTRINSIC_TABLES[text])
    ]
    low = max(size.low for size in sizes)
    high = min(size.high for size in sizes)
    check(low - high, f"at least {low:,.0f} and at most {high:,.0f} bytes")


@pytest.mark.parametrize("statistic", ["mean", "sd"])
@pytest.mark.parametrize("tokeniser", TABLE10_ROWS)
@expect(lambda tokeniser, statistic: Consistent().of(TABLE10_ROWS[tokeniser][statistic]))
def test_table10(tokeniser: str, statistic: str, check: Check) -> None:
    seeds = [TABLE10_ROWS[tokeniser][f"seed{seed}"] for seed in (42, 43, 44)]
    mean = propagate_interval(lambda *values: statistics.mean(values), *seeds)
    check(mean if statistic == "mean" else compute_stdev_interval(seeds))


@pytest.mark.parametrize("row", TABLE9_ROWS)
@expect(lambda row: Consistent().of(TABLE9_ROWS[row]["delta_bpb"]))
def test_table9(row: str, check: Check) -> None:
    """Table 9 is of seed 42, and Table 2 gives the 1B models' mean over three seeds."""
    model = TABLE9_ROWS[row]["model"]
    names = TABLE9_ROWS[row]["bottom_up"], TABLE9_ROWS[row]["top_down"]
    values = [
        TABLE10_ROWS[name]["seed42"] if model == "1B" else TABLE2_BPB[model, "128k", name]
        for name in names
    ]
    check(propagate_interval(operator.sub, *values), " - ".join(values))


@expect(Equals("1"))
def test_one_exception(check: Check) -> None:
    check(len(TOP_DOWN_WINS), f"of {len(MATCHED_BPB_PAIRS)} objective-matched pairs")


@expect(Consistent().of("0.0003"))
def test_margin_of_the_exception(check: Check) -> None:
    check(max(propagate_interval(operator.sub, *pair) for pair in MATCHED_BPB_PAIRS))


@pytest.mark.parametrize("cell", cells("prose_excess_tokens", "tokeniser"), ids=str)
@expect(lambda cell: Consistent(unit="%").of(cell.value))
def test_excess_tokens(cell: Cell, check: Check) -> None:
    token_counts = (
        INTRINSIC_ROWS[f"{cell.column}-128k-{name}"]["tokens"] for name in (cell.row[0], "BPE")
    )
    check(
        propagate_interval(
            lambda count, bpe_count: 100 * (count - bpe_count) / bpe_count, *token_counts
        )
    )
