"""The top-down search takes two short cuts. It prunes many candidates at once, and it estimates the
cost of deleting one without splitting the whole text again. Slower and more exact searches should
give nearly the same vocabulary. The authors' own file for a rate is judged if the study has it.
"""

from claims.shared import at_paper_scale
from fixtures.cases import each, needs
from tokclaims.analysis.variants import (
    PruningAblation,
    ReleasedRateAblation,
    build_margin_table,
    compare_released_ablations,
)
from tokclaims.data.pretokens.alphabet import SMALLEST_VOCABULARY
from tokclaims.study.measures import MeasureSpec
from tokclaims.study.profile import Profile
from tokclaims.study.released import EXACT_COST_ABLATION, RATE_ABLATIONS
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import order
from tokclaims.verdicts import AsPrinted, AtLeast, Check, Claim, Evidence, Rule, expect, reported

CLAIM = Claim(
    "top-down-approximations",
    "Batching and local replacement matter little",
    source="Appendix O",
    order=25,
)
MIN_OVERLAPS = {"unigramlm": "97", "topdowncomp": "99"}
RELEASED_RATES = [
    ReleasedRateAblation(file, file.without_ablation, rate)
    for (_, rate), file in RATE_ABLATIONS.items()
]
PRUNING_ABLATION_FILES = [*RATE_ABLATIONS.values(), EXACT_COST_ABLATION]

# The paper does not say which method it ran with exact deletion costs.
EXACT_COST_BASELINE = order("topdowncomp", 800, lines=5_000).but(
    schedule="vocabulary", seed_pieces=3_000 - SMALLEST_VOCABULARY
)
EXACT_COST_CASE = PruningAblation(
    EXACT_COST_BASELINE,
    EXACT_COST_BASELINE.but(cost="exact"),
    name="exact-cost",
    min_overlap="71.5",
)


def list_rate_ablations(profile: Profile, **choices: str) -> list[PruningAblation]:
    """Return each method at each finer rate, by the authors' recipe with `choices` changed."""
    baselines = [order(method, profile.max_vocab_size).but(**choices) for method in MIN_OVERLAPS]
    return [
        PruningAblation(
            tokeniser,
            tokeniser.but(rate=rate),
            name=f"rate-{rate}",
            min_overlap=MIN_OVERLAPS[tokeniser.method],
        )
        for rate in ("0.1", "1")
        for tokeniser in baselines
    ]


def list_judged_rates(profile: Profile) -> list[PruningAblation]:
    return [
        case
        for case in list_rate_ablations(profile)
        if not (
            profile.released and (case.ablation.method, case.ablation.recipe.rate) in RATE_ABLATIONS
        )
    ]


def list_both_schedules(profile: Profile) -> list[PruningAblation]:
    paper_schedule_cases = list_rate_ablations(profile, schedule="vocabulary")
    return list(dict.fromkeys([*list_rate_ablations(profile), *paper_schedule_cases]))


def get_released_rule(case: ReleasedRateAblation) -> Rule:
    if case.ablation.method == "unigramlm":
        return AsPrinted(unit="%").of("97.1")
    return AtLeast(MIN_OVERLAPS["topdowncomp"], unit="%")


@each(lambda _: RELEASED_RATES)
@expect(get_released_rule)
def test_released_overlap(case: ReleasedRateAblation, released: StudyResults, check: Check) -> None:
    check(released.overlap(case.ablation, case.baseline))


@each(lambda profile: [*list_judged_rates(profile), EXACT_COST_CASE])
@expect(
    lambda case: AtLeast(
        case.min_overlap, printed="81.5" if case is EXACT_COST_CASE else None, unit="%"
    )
)
def test_overlap(case: PruningAblation, retrained: StudyResults, check: Check) -> None:
    overlap = case.compute_overlap(retrained)
    check(overlap.value, overlap.detail)


test_at_paper_scale = at_paper_scale(list_judged_rates, AtLeast("0", unit="points"))


@needs(list_both_schedules)
@reported
def test_both_schedules(retrained: StudyResults, evidence: Evidence) -> None:
    title = (
        "Retrained: overlap with the 10% rate in percent, and its margin over the least accepted"
    )
    note = (
        "The authors' TopDownComp drops a share of the excess over the target size, and the "
        "paper says a share of the vocabulary. We first judged the paper's wording."
    )
    rows = build_margin_table(retrained, list_both_schedules(retrained.study.profile))
    evidence.table("schedules", title, rows, note=note)


@needs(
    lambda _: [
        MeasureSpec(file, "windows")
        for ablation in PRUNING_ABLATION_FILES
        for file in (ablation, ablation.without_ablation)
    ]
)
@reported
def test_released_ablations(released: StudyResults, evidence: Evidence) -> None:
    title = "The authors' 128k ablations against their main files: overlap in percent, and tokens"
    note = "Their “exact” costs resegment at most 5,000 spans a token, by their script's default."
    evidence.table(
        "released", title, compare_released_ablations(released, PRUNING_ABLATION_FILES), note=note
    )
