"""How much could any better search gain?

The paper compares greedy searches only with each other. Here each is compared with a bound: a
number of tokens that no vocabulary of its size can go below on the training text. A tokeniser's
distance is the percentage by which it exceeds the bound. Convex is a sixth method, not the paper's,
which rounds the solution behind the bound. A pilot on Wikipedia prompted this question and its
limits, so on that text it is exploratory.
"""

from claims.shared import check_margin
from fixtures.cases import each, needs
from tokclaims.analysis import headroom, model_tables
from tokclaims.analysis.bits_per_byte import BpbComparison, list_comparisons
from tokclaims.analysis.headroom import BoundDistance, build_complete_convex_order
from tokclaims.study.profile import MAIN, Profile
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import order
from tokclaims.verdicts import AtMost, Check, Claim, Evidence, Plot, View, expect, reported

CLAIM = Claim(
    "search-headroom",
    "At large vocabularies, either greedy search can come close to the fewest tokens possible",
    kind="question",
    source="Ours, after Tempus et al.",
    partly_from=1,
    order=13,
    headline=True,
)
CONVEX_METHOD_PAIRS = [("convex", "bpe"), ("convex", "topdowncomp")]
DISTANCE_PLOT = Plot(
    "search-headroom",
    "Training tokens above the bound, for each method and seed vocabulary. Lower is better.",
    kind="lines",
    x="thousand_entries",
    y=["distance_pct"],
    series=["tokeniser", "seed_vocabulary"],
    log="xy",
    y_label="% above the bound",
)


def list_greedy_distances(profile: Profile) -> list[BoundDistance]:
    methods = "bpe", "topdowncomp"
    return [
        BoundDistance.from_order(order(method, size, "complete"))
        for size in profile.large_sizes
        for method in methods
    ]


def list_convex_distances(profile: Profile) -> list[BoundDistance]:
    return [BoundDistance.from_order(build_complete_convex_order(size)) for size in profile.sizes]


def list_convex_comparisons(profile: Profile) -> list[BpbComparison]:
    models = profile.select_judged_ngram_models(MAIN)
    return list_comparisons(profile, models, CONVEX_METHOD_PAIRS, seed_vocabulary="complete")


@each(list_greedy_distances)
@expect(AtMost("3", unit="%"))
def test_greedy_is_close(case: BoundDistance, retrained: StudyResults, check: Check) -> None:
    check_margin(case, retrained, check)


@each(list_convex_distances)
@expect(AtMost("1", unit="%"))
def test_bound_is_nearly_reached(
    case: BoundDistance, retrained: StudyResults, check: Check
) -> None:
    check_margin(case, retrained, check)


@needs(list_greedy_distances)
@expect(AtMost("3", unit="%"))
def test_at_paper_scale(retrained: StudyResults, check: Check) -> None:
    retrained.study.require_paper_scale()
    cases = list_greedy_distances(retrained.study.profile)
    check(max(case.compute_margin(retrained).value for case in cases))


@needs(headroom.list_bound_distances)
@reported
def test_distances(retrained: StudyResults, evidence: Evidence) -> None:
    title = "Tokens above the bound on the training text, and above BPE's on held-out text"
    view = View(hide=["thousand_entries", "training_tokens", "bound", "held_out_tokens"])
    evidence.table(
        "distances", title, headroom.build_distance_table(retrained), view=view, plot=DISTANCE_PLOT
    )


@needs(list_convex_comparisons)
@reported
def test_ngrams(downstream: StudyResults, evidence: Evidence) -> None:
    models = downstream.study.profile.select_judged_ngram_models(MAIN)
    table = model_tables.build_difference_table(
        downstream, models, seed_vocabulary="complete", pairs=CONVEX_METHOD_PAIRS
    )
    title = "Bits per byte above Convex's under the n-gram model, with 95% intervals over documents"
    evidence.table("differences", title, table)
