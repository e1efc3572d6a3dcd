"""Rules, checks and plots that several claims share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal

from claims.printed import METHODS_BY_NAME, Cell, cells, column
from fixtures.cases import needs
from tokclaims.analysis.bits_per_byte import BpbComparison, Comparison, SignAgreement
from tokclaims.analysis.intrinsic_tables import build_utilisation_table
from tokclaims.analysis.orderings import Ordering
from tokclaims.analysis.outputs import CheckInput
from tokclaims.formatting import format_megabytes
from tokclaims.study.evaluation_texts import PAPER_BYTES, PaperText
from tokclaims.study.measures import MeasureSpec
from tokclaims.study.profile import MIX, PAPER_LANGUAGES, Profile
from tokclaims.study.released import File
from tokclaims.study.results import StudyResults
from tokclaims.tokenisers.methods import BOTTOM_UP_METHODS, METHOD_NAMES
from tokclaims.verdicts import Check, Evidence, Interval, Plot, Rule, expect, reported
from tokclaims.verdicts.rules import AsPrinted, AtLeast, Equals, IntervalAbove, Tolerance, Within

MERGE_BASED_METHODS = (*BOTTOM_UP_METHODS, "bottomupll-approx")
TABLE1_CELLS = cells("table1_intrinsic_english", "vocab", "tokeniser")
FULL_SIZE_TOLERANCES: dict[str, Tolerance] = {
    "tokens": Within(percent="1"),
    "log_likelihood_bits": Within(percent="1"),
    "entropy": Within(percent="0.5"),
    "zipf_alpha": Within(percent="3"),
    "bytes_per_token": Within(percent="1"),
    "token_length": AsPrinted(),
    "utilisation_pct": Within(points="1"),
    "coverage50": Within(percent="10"),
}


def build_measure_spec(cell: Cell, text: PaperText) -> MeasureSpec:
    vocab, name = cell.row
    size = f"multi-{vocab}" if text == "union" else vocab
    return MeasureSpec(File(METHODS_BY_NAME[name], size), text)


def create_utilisation_test(table: Sequence[Cell], text: PaperText) -> Callable[..., None]:
    """Create a test that reports utilisation against the amount of test text."""
    printed = {
        replace(build_measure_spec(cell, text), share=share): cell.value
        for cell in table
        if cell.column == "utilisation_pct"
        for share in (1 / 16, 1 / 4, 1)
    }
    paper_size = format_megabytes(PAPER_BYTES[text])
    plot = Plot(
        f"utilisation-{text}",
        "The percentage of each released vocabulary that the test text uses, which grows with the "
        f"text. Dotted lines are the paper's values, on about {paper_size}.",
        kind="lines",
        x="test_mb",
        y=["utilisation_pct"],
        levels=["paper"],
        series=["tokeniser"],
        panels=["vocab"],
        log="x",
        y_label="utilisation, %",
    )

    @needs(lambda _: list(printed))
    @reported
    def test(released: StudyResults, evidence: Evidence) -> None:
        title = "Utilisation in percent, against the amount of test text"
        evidence.table("utilisation", title, build_utilisation_table(released, printed), plot=plot)

    return test


def get_bpb_rule(case: Comparison) -> Rule:
    if isinstance(case, BpbComparison):
        return IntervalAbove("0", unit="bits per byte")
    return AtLeast("90", unit="%") if isinstance(case, SignAgreement) else Equals("0")


def get_model_drift(uses_bfloat16: bool) -> Within:
    """Return how far a neural model's bits per byte may differ between processors."""
    return Within(points="0.01" if uses_bfloat16 else "0.001")


def get_bpb_drift(case: Comparison) -> Within | None:
    """Return the drift allowance of `case`, or None for the default.

    A bfloat16 model is allowed five times its benchmarked difference from float32. `SignAgreement`
    is allowed one sign change among the paper's 20 comparisons.
    """
    if isinstance(case, BpbComparison):
        return get_model_drift(uses_bfloat16=True) if case.uses_bfloat16 else None
    return Within(points="5" if isinstance(case, SignAgreement) else "0")


def get_paper_difference(case: BpbComparison) -> float:
    """Return the paper's difference in bits per byte between the methods of `case`.

    It comes from Table 3 for the mix, and otherwise from Table 2's 100M model at the nearest
    vocabulary size.
    """
    if case.text == MIX:
        language = case.language if case.language in PAPER_LANGUAGES else "eng"
        table = column("table3_downstream_multilingual", f"bpb_{language}", "tokeniser")
        key_prefix = []
    else:
        size = case.arms[0].tokeniser.vocab_size if case.arms else 0
        table = column("table2_downstream_english", "bpb", "model", "vocab", "tokeniser")
        key_prefix = ["100M", "8k" if size <= 16_000 else "32k" if size <= 64_000 else "128k"]
    lower_bpb, higher_bpb = (
        Decimal(table[*key_prefix, METHOD_NAMES[method]])
        for method in (case.lower_method, case.higher_method)
    )
    return float(higher_bpb - lower_bpb)


def check_margin(case: Ordering, retrained: StudyResults, check: Check) -> None:
    margin = case.compute_margin(retrained)
    check(margin.value, margin.detail)


def check_bpb(case: Comparison, downstream: StudyResults, check: Check) -> None:
    measurement: CheckInput[Interval] | CheckInput[float]
    if isinstance(case, BpbComparison):
        measurement = case.compute_measurement(downstream, get_paper_difference(case))
    else:
        measurement = case.compute_measurement(downstream)
    check(measurement.value, measurement.detail)


def at_paper_scale(
    cases: Callable[[Profile], Sequence[Ordering]], rule: Rule
) -> Callable[..., None]:
    """Create a test that applies `rule` to the minimum margin of `cases`, on the paper's corpus."""

    @needs(cases)
    @expect(rule)
    def test(retrained: StudyResults, check: Check) -> None:
        retrained.study.require_paper_scale()
        profile = retrained.study.profile
        check(min(case.compute_margin(retrained).value for case in cases(profile)))

    return test


def create_difference_plot(
    name: str, rows: str = "difference", panels: Sequence[str] = (), origins: str = ""
) -> Plot:
    caption = (f"With the {origins} tokenisers. " if origins else "") + (
        "Top-down minus bottom-up in held-out bits per byte, with its 95% interval over documents "
        "and any seeds. Right of zero, bottom-up is better, as the paper claims. A filled mark's "
        "interval excludes zero. Each panel has its own scale."
    )
    return Plot(
        name,
        caption,
        kind="intervals",
        x=rows,
        y=["mean", "low", "high"],
        panels=[key for key in ("model", "vocab", *panels) if key != rows],
        y_label="bits per byte",
    )


def create_loss_plot(name: str) -> Plot:
    caption = "Training loss in bits per byte at each update, averaged over seeds. Lower is better."
    return Plot(
        name,
        caption,
        kind="lines",
        x="step",
        y=["bits_per_byte"],
        series=["tokeniser", "seed_vocabulary"],
        panels=["model", "vocab"],
    )
