"""We train the same language model on each tokeniser, and score it in bits per byte, where lower is
better. With the objective held fixed, the bottom-up tokeniser should win: BPE over TopDownComp, and
BottomUpLL over UnigramLM.
"""

from claims.printed import rows
from claims.shared import (
    check_bpb,
    create_difference_plot,
    create_loss_plot,
    get_bpb_drift,
    get_bpb_rule,
)
from fixtures.cases import each, needs
from tokclaims.analysis import model_tables
from tokclaims.analysis.bits_per_byte import (
    OBJECTIVE_MATCHED_PAIRS,
    Comparison,
    list_arms,
    list_judged_comparisons,
)
from tokclaims.study.profile import MAIN
from tokclaims.study.results import StudyResults
from tokclaims.verdicts import Check, Claim, Evidence, View, expect, reported

CLAIM = Claim(
    "bottom-up-lower-bpb",
    "Bottom-up tokenisers give lower bits per byte",
    source="Section 7.2, Table 2",
    partly_from=1,
    order=2,
    earlier="Not confirmed",
    headline=True,
)


@each(lambda profile: list_judged_comparisons(profile, OBJECTIVE_MATCHED_PAIRS))
@expect(get_bpb_rule, drift=get_bpb_drift)
def test_bpb(case: Comparison, downstream: StudyResults, check: Check) -> None:
    check_bpb(case, downstream, check)


@needs(list_arms)
@reported
def test_models(downstream: StudyResults, evidence: Evidence) -> None:
    models = downstream.study.profile.list_trained_models(MAIN)
    scores = model_tables.build_score_table(downstream, models)
    view = View(hide=["language", "scored_bytes", "by_seed"])
    evidence.table("scores", "Held-out bits per byte", scores, view=view)
    evidence.table(
        "differences",
        "Top-down minus bottom-up in bits per byte, with 95% intervals",
        model_tables.build_difference_table(downstream, models),
        note="The verdicts use the first interval, which covers both seeds and documents. "
        "“Detectable” is the least true difference that it would show four times in five.",
        plot=create_difference_plot("differences"),
    )
    if not (extras := model_tables.build_extra_difference_table(downstream, models)).empty:
        title = "Extra tokenisers minus the paper's methods in bits per byte, with 95% intervals"
        evidence.table("extra-differences", title, extras)
    curves = model_tables.build_loss_curve_table(downstream, MAIN)
    evidence.table("loss-curves", "Training loss", curves, plot=create_loss_plot("loss-curves"))


@reported
def test_earlier_replication(evidence: Evidence) -> None:
    note = (
        "An earlier replication, by Kael Research, trained a GRU of the same size, and "
        "found top-down ahead. These are its published values, not ours."
    )
    title = "The earlier replication's bits per byte"
    evidence.table("earlier", title, rows("earlier_replication_gru"), note=note)
    # Its differences have the opposite sign: bottom-up minus top-down.
    differences = [
        {
            "difference": f"{row['second']} - {row['first']}",
            "mean": -float(row["difference"]),
            "low": -float(row["high"]),
            "high": -float(row["low"]),
        }
        for row in rows("earlier_replication_difference")
    ]
    title = "The earlier replication's top-down minus bottom-up, with its 95% interval over seeds"
    evidence.table("earlier-difference", title, differences)
