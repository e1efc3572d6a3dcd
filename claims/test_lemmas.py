"""Lemmas 1 and 2: a merge's gain equals the change in the objective, recomputed from scratch."""

import pytest

from fixtures.cases import needs
from tokclaims.analysis import vocabulary_tables
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import MergeAuditSpec, order
from tokclaims.tokenisers.methods import BOTTOM_UP_METHODS, METHOD_NAMES
from tokclaims.verdicts import AtMost, Check, Claim, Evidence, Phrase, Within, expect

CLAIM = Claim("lemmas", "Merge gains are exact", kind="audit", source="Lemmas 1 and 2", order=26)

MERGE_AUDITS = {
    method: MergeAuditSpec(order(method, 4_000, lines=5_000).but(self_pairs="disjoint"))
    for method in BOTTOM_UP_METHODS
}


@needs(lambda _: list(MERGE_AUDITS.values()))
@pytest.mark.parametrize("kind", ["distinct-tokens", "self-pairs"])
@pytest.mark.parametrize("method", BOTTOM_UP_METHODS, ids=METHOD_NAMES.get)
@expect(AtMost("1e-9"), drift=Within(points="1e-9"))  # rounding error, so near zero
def test_relative_error(
    method: str, kind: str, retrained: StudyResults, evidence: Evidence, check: Check
) -> None:
    merges = vocabulary_tables.build_merge_audit_table(
        retrained, MERGE_AUDITS[method], self_pairs=kind == "self-pairs"
    )
    evidence.table("gains", "Sampled merges: the lemma's gain, and the recomputed one", merges)
    detail = Phrase("the greatest of {merges} sampled merges", merges=len(merges))
    check(vocabulary_tables.compute_max_relative_error(merges), detail)
