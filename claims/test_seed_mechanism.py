"""What is it about the authors' seed? We change its three choices one at a time.

They are which pieces are candidates, which counts give UnigramLM its starting probabilities, and
the cap of a million pieces. A gap is a top-down method's excess held-out tokens over the bottom-up
one with its objective. A first look at Wikipedia prompted this, so on that text it is exploratory.
"""

from collections.abc import Callable
from typing import Any

from claims.shared import at_paper_scale, check_margin
from fixtures.cases import each, needs
from tokclaims.analysis import seed_causes
from tokclaims.analysis.seed_causes import SeedAblation
from tokclaims.study.profile import MAIN, Profile
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import SeedAuditSpec
from tokclaims.tokenisers.methods import TOP_DOWN_METHODS
from tokclaims.tokenisers.recipes import UNLIMITED_SEED_PIECES
from tokclaims.verdicts import Above, AtLeast, Check, Claim, Evidence, View, expect, reported

CLAIM = Claim(
    "seed-mechanism",
    "Three named choices in the authors' seed cause the gap",
    kind="question",
    source="Ours, from the authors' code",
    partly_from=1,
    order=9,
    headline=True,
)


def create_case_factory(method: str, **choices: Any) -> Callable[[Profile], list[SeedAblation]]:
    return lambda profile: [SeedAblation.from_choices(method, profile.max_vocab_size, **choices)]


WHOLE_WORD_CASES = create_case_factory("topdowncomp", seed="branching+words")
test_at_paper_scale = at_paper_scale(WHOLE_WORD_CASES, AtLeast("90", unit="%"))


@each(WHOLE_WORD_CASES)
@expect(AtLeast("90", unit="%"))
def test_whole_words_close(case: SeedAblation, retrained: StudyResults, check: Check) -> None:
    check_margin(case, retrained, check)


@each(create_case_factory("unigramlm", start_counts="corpus"))
@expect(AtLeast("15", unit="%"))
def test_corpus_counts_close(case: SeedAblation, retrained: StudyResults, check: Check) -> None:
    check_margin(case, retrained, check)


@each(create_case_factory("unigramlm", seed="complete", start_counts="distinct"))
@expect(AtLeast("15", unit="%"))
def test_distinct_counts_keep(case: SeedAblation, retrained: StudyResults, check: Check) -> None:
    closed_gap = case.compute_margin(retrained)
    check(100 - closed_gap.value, closed_gap.detail)


@needs(
    lambda profile: [
        SeedAuditSpec("branching", MAIN, share) for share in {1, *profile.corpus_shares}
    ]
)
@each(
    lambda profile: [
        SeedAblation.from_choices(method, profile.max_vocab_size, seed_pieces=UNLIMITED_SEED_PIECES)
        for method in TOP_DOWN_METHODS
    ]
)
@expect(Above("0", unit="%"))
def test_lifting_the_cap_closes(case: SeedAblation, retrained: StudyResults, check: Check) -> None:
    check_margin(case, retrained, check)


@needs(seed_causes.list_all_seed_ablations)
@reported
def test_grid(retrained: StudyResults, evidence: Evidence) -> None:
    title = "The gap in percent, for each seed and each amount of training text in MB"
    view = View(across="training_mb", values=["gap"])
    evidence.table("grid", title, seed_causes.build_seed_ablation_table(retrained), view=view)
