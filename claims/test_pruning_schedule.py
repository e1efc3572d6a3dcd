"""A TopDownComp round drops a tenth of the excess in the authors' code, and a tenth of the
vocabulary in the paper. It changes little. The bounds are the earlier replication's findings.
"""

from fixtures.cases import each
from tokclaims.analysis.variants import RecipeAblation
from tokclaims.data.pretokens.alphabet import SMALLEST_VOCABULARY
from tokclaims.study.profile import Profile
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import order
from tokclaims.verdicts import AtMost, Check, Claim, expect

CLAIM = Claim(
    "pruning-schedule",
    "The finer pruning schedule changes little",
    kind="audit",
    source="Appendix O, against the authors' code",
    order=11,
)
SEED_AND_TARGET_SIZES = [(50_000, 8_000), (10_000, 2_000)]


def list_cases(_: Profile) -> list[RecipeAblation]:
    orders = [
        order("topdowncomp", size).but(seed_pieces=seed_size - SMALLEST_VOCABULARY)
        for seed_size, size in SEED_AND_TARGET_SIZES
    ]
    return [RecipeAblation(tokeniser, tokeniser.but(schedule="vocabulary")) for tokeniser in orders]


@each(list_cases)
@expect(AtMost("6", unit="%"))
def test_entries_changed(case: RecipeAblation, retrained: StudyResults, check: Check) -> None:
    check(case.compute_changes(retrained)["entries_changed_pct"])


@each(list_cases)
@expect(AtMost("0.04", unit="%"))
def test_tokens_changed(case: RecipeAblation, retrained: StudyResults, check: Check) -> None:
    check(abs(case.compute_changes(retrained)["tokens_changed_pct"]))
