"""Counting the tokens of several texts with one tokeniser, which is parsed only once."""

from typing import NamedTuple

from tokclaims.engine.artifacts import Artifact
from tokclaims.metrics.token_counts import PretokenCache, count_tokens_in_pretokens
from tokclaims.tokenisers.tokeniser_file import TokeniserFile
from tokclaims.tokenisers.trained import TrainedTokeniser
lazy from tokclaims.data.pretokens.counts import PretokenCounts


class TokenTotals(NamedTuple):
    """One element per text."""

    token_counts: list[int]
    raw_bytes: list[int]
    lost_pct: list[float]  # of the bytes


def count_tokens_by_text(
    tokeniser: Artifact[TrainedTokeniser], counts_by_text: tuple[Artifact[bytes], ...]
) -> TokenTotals:
    """Count the tokens of each text. `tokeniser` must have the default pre-tokeniser."""
    file = TokeniserFile(tokeniser.load_result().data, "a tokeniser of the study")
    results = [
        count_tokens_in_pretokens(
            file, PretokenCache(PretokenCounts.from_bytes(counts.load_result()))
        )
        for counts in counts_by_text
    ]
    return TokenTotals(
        token_counts=[int(result.counts.sum()) for result in results],
        raw_bytes=[result.raw_bytes for result in results],
        lost_pct=[
            result.round_trip_errors.compute_lost_percent(result.raw_bytes) for result in results
        ],
    )
