"""Rank tokenisers on held-out text, with bootstrap intervals for their gaps to the best."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tokclaims.data.documents import iter_document_batches
from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.engine.store import hash_bytes, hash_key
from tokclaims.metrics.corpus_counts import CorpusCountCache
from tokclaims.metrics.encoding import TextEncoder
from tokclaims.metrics.intervals import (
    MIN_RESAMPLING_UNITS,
    compute_bootstrap_totals,
    compute_percentile_interval,
)
from tokclaims.metrics.resampling_units import ResamplingUnits, sum_segments
from tokclaims.metrics.roundtrip import RoundTripErrors
from tokclaims.tokenisers.tokeniser_file import TokeniserFile

#: (tokeniser, token ids, document offsets into the ids) -> each token's bits under a model.
TokenBitsFunction = Callable[[TokeniserFile, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class TextRates:
    """A tokeniser's totals on the held-out text, or on one labelled part of it."""

    tokens: int
    bytes_per_token: float | None  # None if there are no tokens
    ngram_bits_per_byte: float | None  # None without an n-gram model


@dataclass(frozen=True, kw_only=True)
class ComparisonRow:
    """One tokeniser at one vocabulary size. The fields are the keys of a row of `compare --json`.

    Ranks, gaps and intervals are None for a tokeniser that is not ranked.
    """

    tokeniser: str
    label: str
    size: int
    compared_at: int
    tokens: int
    bytes_per_token: float | None
    ngram_bits_per_byte: float | None
    lossless: bool
    lost_pct: float
    parts: dict[str, TextRates]
    rank: int | None
    gap_pct: float | None
    gap_interval: tuple[float, float] | None
    ngram_rank: int | None
    ngram_gap_pct: float | None
    ngram_gap_interval: tuple[float, float] | None
    eligible: bool
    pick: bool = False


class TokeniserScores(NamedTuple):
    name: str
    label: str
    size: int
    round_trip_errors: RoundTripErrors
    token_counts: np.ndarray  # (resampling units,), each with its copies
    ngram_bits: np.ndarray | None  # the same shape; None without a model, or if text is lost
    parts: dict[str, TextRates]
    is_eligible: bool = True  # False if it may have been trained on the held-out text


class _Placement(NamedTuple):
    """A tokeniser's rank by one cost, and its excess in percent over the best eligible one."""

    rank: int | None = None
    gap_pct: float | None = None
    gap_interval: tuple[float, float] | None = None


_UNRANKED = _Placement()


class HeldOutScorer(ABC):
    size: int  # in bytes
    digest: str
    part_bytes: dict[str, int]
    unit_count = 0  # of documents or passages that can be resampled
    in_passages = False

    @abstractmethod
    def score_tokeniser(self, file: TokeniserFile) -> TokeniserScores: ...

    def rank_tokenisers(
        self, scores: Sequence[TokeniserScores], vocab_size: int
    ) -> list[ComparisonRow]:
        """Return a row for each of `scores`, fewest tokens first and unranked rows last.

        Only lossless tokenisers of `vocab_size` are ranked. Only an eligible one can be the pick,
        or the baseline from which gaps are measured.
        """

        def is_comparable(score: TokeniserScores) -> bool:
            return score.round_trip_errors.is_lossless and score.size == vocab_size

        ranked = sorted(filter(is_comparable, scores), key=lambda score: score.token_counts.sum())
        is_eligible = np.array([score.is_eligible for score in ranked])
        by_tokens = self._compute_placements([score.token_counts for score in ranked], is_eligible)
        by_bits = self._compute_placements([score.ngram_bits for score in ranked], is_eligible)
        rows = [
            self._build_row(score, vocab_size, by_tokens=by_tokens[index], by_bits=by_bits[index])
            for index, score in enumerate(ranked)
        ]
        rows += [self._build_row(score, vocab_size) for score in scores if not is_comparable(score)]
        pick = _select_recommended_row([row for row in rows if row.eligible])
        return [replace(row, pick=row is pick) for row in rows]

    def _build_row(
        self,
        score: TokeniserScores,
        vocab_size: int,
        by_tokens: _Placement = _UNRANKED,
        by_bits: _Placement = _UNRANKED,
    ) -> ComparisonRow:
        rates = _compute_rates(score.token_counts, score.ngram_bits, self.size)
        return ComparisonRow(
            tokeniser=score.name,
            label=score.label,
            size=score.size,
            compared_at=vocab_size,
            tokens=rates.tokens,
            bytes_per_token=rates.bytes_per_token,
            ngram_bits_per_byte=rates.ngram_bits_per_byte,
            lossless=score.round_trip_errors.is_lossless,
            lost_pct=score.round_trip_errors.compute_lost_percent(self.size),
            parts=score.parts,
            rank=by_tokens.rank,
            gap_pct=by_tokens.gap_pct,
            gap_interval=by_tokens.gap_interval,
            ngram_rank=by_bits.rank,
            ngram_gap_pct=by_bits.gap_pct,
            ngram_gap_interval=by_bits.gap_interval,
            eligible=by_tokens.rank is not None and score.is_eligible,
        )

    def _compute_placements(
        self, unit_costs: Sequence[np.ndarray | None], is_eligible: np.ndarray
    ) -> list[_Placement]:
        """Rank tokenisers by their `unit_costs`, or none of them if that cost was not measured."""
        columns = [column for column in unit_costs if column is not None]
        if not columns:
            return [_UNRANKED] * len(unit_costs)
        costs = np.column_stack(columns)  # (resampling units, tokenisers)
        totals = costs.sum(axis=0)
        best_index = np.where(is_eligible, totals, np.inf).argmin()
        can_resample = self.unit_count >= MIN_RESAMPLING_UNITS
        resampled = compute_bootstrap_totals(costs) if can_resample else None
        placements = []
        for index, total in enumerate(totals):
            # A gap relative to a cost of zero is undefined.
            gap = 100 * float(total / totals[best_index] - 1) if totals[best_index] else None
            interval = None
            if gap and resampled is not None:
                gaps = 100 * (resampled[:, index] / resampled[:, best_index] - 1)
                _, low, high = compute_percentile_interval(gap, gaps)
                interval = (low, high)
            rank = 1 + int(np.count_nonzero(totals < total))
            placements.append(_Placement(rank, gap, interval))
        return placements


class HeldOutTextScorer(HeldOutScorer):
    def __init__(
        self,
        documents: Sequence[bytes],
        part_masks: Mapping[str, np.ndarray],
        compute_token_bits: TokenBitsFunction | None,
    ) -> None:
        """`part_masks` maps each label to a boolean mask over `documents`."""
        self._units = units = ResamplingUnits(documents)
        lengths = np.array(list(map(len, documents)))
        self.size = int(lengths.sum())
        self.unit_count = len(units.raw_bytes)
        self.digest = hash_key(sorted(map(hash_bytes, documents)))
        self.in_passages = units.in_passages
        self.part_bytes = {label: int(lengths[mask].sum()) for label, mask in part_masks.items()}
        self._segment_masks = {
            label: np.repeat(mask, np.diff(units.document_offsets))
            for label, mask in part_masks.items()
        }
        self._encoder = TextEncoder(lambda: iter_document_batches(units.segments))
        self._compute_token_bits = compute_token_bits

    def score_tokeniser(self, file: TokeniserFile) -> TokeniserScores:
        token_ids, offsets, errors = self._encoder.encode_with(file)
        token_counts = np.diff(offsets)
        bits = None
        if self._compute_token_bits and errors.is_lossless:
            document_offsets = offsets[self._units.document_offsets]
            bits = sum_segments(
                self._compute_token_bits(file, token_ids, document_offsets), offsets
            )
        parts = {
            label: _compute_rates(
                token_counts[mask], None if bits is None else bits[mask], self.part_bytes[label]
            )
            for label, mask in self._segment_masks.items()
        }
        return TokeniserScores(
            name=file.name,
            label=file.name,
            size=len(file.token_to_id),
            round_trip_errors=errors,
            token_counts=self._units.sum_by_unit(token_counts),
            ngram_bits=None if bits is None else self._units.sum_by_unit(bits),
            parts=parts,
        )


class HeldOutCountsScorer(HeldOutScorer):
    """Scores a count table, which has no documents to resample and no text for a model."""

    def __init__(
        self, count_cache: CorpusCountCache, pretokeniser_config: PreTokeniserConfig
    ) -> None:
        pretokens = count_cache.get_pretoken_counts(pretokeniser_config)
        self._count_cache = count_cache
        self.size = pretokens.raw_bytes
        self.part_bytes = {}
        self.digest = hash_bytes(pretokens.to_bytes())

    def score_tokeniser(self, file: TokeniserFile) -> TokeniserScores:
        usage = self._count_cache.count_tokens(file)
        return TokeniserScores(
            name=file.name,
            label=file.name,
            size=len(file.token_to_id),
            round_trip_errors=usage.round_trip_errors,
            token_counts=usage.counts.sum(keepdims=True),
            ngram_bits=None,
            parts={},
        )


def _compute_rates(token_counts: np.ndarray, bits: np.ndarray | None, byte_count: int) -> TextRates:
    total_tokens = int(token_counts.sum())
    total_bits = 0.0 if bits is None else float(bits.sum())
    return TextRates(
        tokens=total_tokens,
        bytes_per_token=byte_count / total_tokens if total_tokens else None,
        ngram_bits_per_byte=total_bits / byte_count if total_bits else None,
    )


def is_significant_gap(interval: tuple[float, float] | None) -> bool:
    """Return whether a gap has an `interval`, and all of it is above zero."""
    return interval is not None and interval[0] > 0


def _select_recommended_row(rows: Sequence[ComparisonRow]) -> ComparisonRow:
    """Return the first of `rows`, which has the fewest tokens, or the row with the fewest bits.

    The latter wins only if its gain in bits is significant, and is a larger percentage than its
    cost in tokens.
    """
    fewest_tokens = rows[0]
    if is_significant_gap(fewest_tokens.ngram_gap_interval):
        fewest_bits = min(rows, key=lambda row: row.ngram_rank or 0)
        if (fewest_tokens.ngram_gap_pct or 0) > (fewest_bits.gap_pct or 0):
            return fewest_bits
    return fewest_tokens
