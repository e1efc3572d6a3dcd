"""A lower bound on a text's token count under any vocabulary of a given size."""

from tokclaims.engine.artifacts import Artifact
from tokclaims.study.jobs.results import LowerBound
lazy from tokclaims.data.pretokens.counts import PretokenCounts
lazy from tokclaims.tokenisers.convex.lower_bounds import compute_lower_bound


def compute_token_lower_bound(counts: Artifact[bytes], size: int) -> LowerBound:
    return LowerBound(compute_lower_bound(PretokenCounts.from_bytes(counts.load_result()), size))
