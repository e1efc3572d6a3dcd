"""Counting outcomes and verdicts. Each kind of claim is counted separately, because a confirmed
audit is not a replicated finding."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, get_args

from tokclaims.verdicts.claims import Verdict
from tokclaims.verdicts.serialization import JsonObject

_TITLES = {"finding": "The paper's findings", "audit": "Audits", "question": "Our own questions"}
_INCONCLUSIVE = "Not confirmed (inconclusive)"


def format_verdict(claim: Mapping[str, Any]) -> str:
    """Return the verdict as it is shown. "Not confirmed" alone reads as "refuted", so it is
    qualified if every miss is inconclusive."""
    misses = {check.get("miss") for check in claim["checks"] if check["outcome"] == "missed"}
    is_inconclusive = claim["verdict"] == "Not confirmed" and misses == {"inconclusive"}
    return _INCONCLUSIVE if is_inconclusive else claim["verdict"]


class ClaimGroup(NamedTuple):
    kind: str
    title: str
    claims: list[JsonObject]

    @property
    def verdict_summary(self) -> str:
        *tested, untested = get_args(Verdict)
        counts = Counter(dict.fromkeys([*tested, _INCONCLUSIVE, untested], 0))
        counts.update(map(format_verdict, self.claims))
        return ", ".join(f"{count} {verdict.lower()}" for verdict, count in counts.items() if count)

    def __str__(self) -> str:
        return f"{self.title} ({len(self.claims)}): {self.verdict_summary}."


def group_claims_by_kind(claims: Sequence[JsonObject]) -> list[ClaimGroup]:
    groups = (
        ClaimGroup(kind, title, [claim for claim in claims if claim.get("kind", "finding") == kind])
        for kind, title in _TITLES.items()
    )
    return [group for group in groups if group.claims]


class OutcomeCounts(NamedTuple):
    held: int
    missed: int
    untested: int


def count_outcomes(claim: Mapping[str, Any]) -> OutcomeCounts:
    counts = Counter(check["outcome"] for check in claim["checks"])
    return OutcomeCounts(counts["held"], counts["missed"], counts["untested"])
