"""The authors' code counts "aaa" as two (a, a) pairs, and the paper as one. It changes little.

The bounds are the earlier replication's findings.
"""

from fixtures.cases import each
from tokclaims.analysis.variants import RecipeAblation
from tokclaims.study.profile import Profile
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import order
from tokclaims.tokenisers.methods import BOTTOM_UP_METHODS
from tokclaims.verdicts import AtMost, Check, Claim, expect

CLAIM = Claim(
    "self-pair-counting",
    "Counting overlapping self-pairs changes little",
    kind="audit",
    source="Lemma 1, against the authors' code",
    order=10,
)
SMALL_VOCAB_SIZE = 2_000


def list_cases(profile: Profile) -> list[RecipeAblation]:
    orders = [
        order(method, size)
        for size in dict.fromkeys([SMALL_VOCAB_SIZE, *profile.sizes[:2]])
        for method in BOTTOM_UP_METHODS
    ]
    return [RecipeAblation(tokeniser, tokeniser.but(self_pairs="disjoint")) for tokeniser in orders]


@each(list_cases)
@expect(lambda case: AtMost("3" if case.code_variant.size <= SMALL_VOCAB_SIZE else "0.3", unit="%"))
def test_entries_changed(case: RecipeAblation, retrained: StudyResults, check: Check) -> None:
    check(case.compute_changes(retrained)["entries_changed_pct"])


@each(list_cases)
@expect(AtMost("0.01", unit="%"))
def test_tokens_changed(case: RecipeAblation, retrained: StudyResults, check: Check) -> None:
    check(abs(case.compute_changes(retrained)["tokens_changed_pct"]))
