"""Audits of the searches: a seed's pretoken coverage, and merge gains against their lemmas."""

import heapq
from collections.abc import Collection
from decimal import Decimal

import numpy as np

from tokclaims.data.pretokens.alphabet import to_byte_level
from tokclaims.engine.artifacts import Artifact
from tokclaims.metrics.token_counts import PretokenCache, count_tokens_in_pretokens
from tokclaims.study.jobs.results import MergeAudit, SeedAudit
from tokclaims.tokenisers import export
from tokclaims.tokenisers.recipes import Recipe, SeedVocabulary
from tokclaims.tokenisers.tokeniser_file import TokeniserFile
from tokclaims.tokenisers.trained import TrainedTokeniser
lazy from tokclaims.data.pretokens.counts import PretokenCounts
lazy from tokclaims.tokenisers.bottom_up.merging import find_merges
lazy from tokclaims.tokenisers.top_down.seeds import build_seed

_MAX_LISTED_PRETOKENS = 15
_MERGE_SAMPLE_SIZE = 12  # for self-pairs, and again for distinct tokens


def audit_seed(seed_vocabulary: SeedVocabulary, counts: Artifact[bytes]) -> SeedAudit:
    pretokens = PretokenCounts.from_bytes(counts.load_result()).drop_special_tokens()
    return _compute_coverage(
        build_seed(pretokens, seed_vocabulary).strings.as_dict(), pretokens.as_dict()
    )


def audit_vocabulary(tokeniser: Artifact[TrainedTokeniser], counts: Artifact[bytes]) -> SeedAudit:
    token_to_id = TokeniserFile(
        tokeniser.load_result().data, "a tokeniser of the study"
    ).token_to_id
    pretoken_counts = (
        PretokenCounts.from_bytes(counts.load_result()).drop_special_tokens().as_dict()
    )
    covered = {pretoken for pretoken in pretoken_counts if to_byte_level(pretoken) in token_to_id}
    return _compute_coverage(covered, pretoken_counts)._replace(piece_count=len(token_to_id))


def _compute_coverage(pieces: Collection[bytes], pretoken_counts: dict[bytes, int]) -> SeedAudit:
    missing = {
        pretoken: count for pretoken, count in pretoken_counts.items() if pretoken not in pieces
    }
    most_frequent = heapq.nsmallest(
        _MAX_LISTED_PRETOKENS, missing, key=lambda pretoken: (-missing[pretoken], pretoken)
    )
    missing_pct = 100 * sum(missing.values()) / max(sum(pretoken_counts.values()), 1)
    return SeedAudit(
        piece_count=len(pieces),
        missing_pct=missing_pct,
        most_frequent_missing={pretoken.decode(): missing[pretoken] for pretoken in most_frequent},
    )


def audit_merges(recipe: Recipe, counts: Artifact[bytes], vocab_size: int) -> MergeAudit:
    """Sample evenly spaced merges of distinct tokens and of self-pairs, and compare two gains.

    One is the lemma's. The other is the decrease in the objective when the `tokenizers` library
    encodes the text before and after that merge.
    """
    pretokens = PretokenCounts.from_bytes(counts.load_result()).drop_special_tokens()
    merges = find_merges(recipe, pretokens, vocab_size, lambda *_: None)
    cache = PretokenCache(pretokens)

    def count_tokens_at(step: int) -> list[int]:
        file = TokeniserFile(export.build_bpe_json(merges[:step]), "")
        return count_tokens_in_pretokens(file, cache).counts.tolist()

    def compute_gain(before: list[int], after: list[int]) -> float:
        if recipe.objective == "compression":
            return sum(before) - sum(after)
        changed = [(old, new) for old, new in zip([*before, 0], after, strict=True) if old != new]
        return float(
            _compute_xlogx(sum(before))
            - _compute_xlogx(sum(after))
            - sum(_compute_xlogx(old) - _compute_xlogx(new) for old, new in changed)
        )

    is_self_pair = merges["left"] == merges["right"]
    sampled_steps: list[int] = []
    for steps in (np.flatnonzero(~is_self_pair), np.flatnonzero(is_self_pair)):
        indices = np.linspace(0, len(steps) - 1, min(len(steps), _MERGE_SAMPLE_SIZE)).astype(int)
        sampled_steps += steps[indices].tolist()
    return MergeAudit(
        merge=[step + 1 for step in sampled_steps],
        self_pair=is_self_pair[sampled_steps].tolist(),
        gain=merges["gain"][sampled_steps].tolist(),
        recomputed=[
            compute_gain(count_tokens_at(step), count_tokens_at(step + 1)) for step in sampled_steps
        ],
    )


def _compute_xlogx(x: int) -> Decimal:
    return x * Decimal(x).ln() if x else Decimal(0)
