"""`tokclaims bound`."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from tokclaims.api.headroom_bound import compute_bound_with_progress
from tokclaims.api.loading import load_tokenisers
from tokclaims.api.progress import iter_with_progress, log_reader_warnings
from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.readers.stream import CorpusFiles
from tokclaims.formatting import format_table
from tokclaims.metrics.corpus_counts import CorpusCountCache
from tokclaims.metrics.intrinsic import excess


@dataclass(frozen=True, kw_only=True)
class _BoundRow:
    tokeniser: str
    label: str
    size: int
    tokens: int
    distance_pct: float
    covered: bool  # whether the bound applies to this tokeniser


@dataclass(frozen=True, kw_only=True)
class _BoundResult:
    """The fields are the keys of `bound --json`."""

    size: int
    bytes: int
    lower_bound: int
    rows: list[_BoundRow]


def run_bound_command(
    *,
    corpus: Sequence[Path],
    vocab_size: int,
    external_tokenisers: Sequence[str],
    fetch: bool,
    as_json: bool,
    pretokeniser_config: PreTokeniserConfig,
    reader_options: ReaderOptions,
) -> str:
    files = CorpusFiles.from_paths(corpus, reader_options)
    tokenisers = load_tokenisers(external_tokenisers, fetch)
    count_cache = CorpusCountCache(lambda: iter_with_progress(files.train))
    usages = [count_cache.count_tokens(tokeniser.file) for tokeniser in tokenisers]
    pretokens = count_cache.get_pretoken_counts(pretokeniser_config)
    log_reader_warnings(files)
    lower_bound = compute_bound_with_progress(pretokens, vocab_size)
    special_tokens = pretokeniser_config.special_tokens
    rows = []
    for (file, label, _), usage in zip(tokenisers, usages, strict=True):
        token_count = int(usage.counts.sum())
        learned_token_count = sum(
            len(token) > 1 for token in file.token_to_id if token not in special_tokens
        )
        is_covered = (
            file.pretokeniser_config == pretokeniser_config
            and usage.round_trip_errors.is_lossless
            and learned_token_count <= vocab_size - pretokeniser_config.min_vocab_size
        )
        rows.append(
            _BoundRow(
                tokeniser=file.name,
                label=label,
                size=len(file.token_to_id),
                tokens=token_count,
                distance_pct=excess(token_count, lower_bound),
                covered=is_covered,
            )
        )
    result = _BoundResult(
        size=vocab_size, bytes=pretokens.raw_bytes, lower_bound=lower_bound, rows=rows
    )
    return json.dumps(asdict(result), indent=2) if as_json else _format_result(result)


def _format_result(result: _BoundResult) -> str:
    paragraphs = [
        f"No vocabulary of {result.size:,} entries can give these {result.bytes:,} bytes "
        f"fewer than {result.lower_bound:,} tokens."
    ]
    if result.rows:
        headings = ["tokeniser", "size", "tokens", "above the bound", "covered"]
        cells = [
            [row.label, row.size, row.tokens, f"{row.distance_pct:+.3f}%", row.covered]
            for row in result.rows
        ]
        paragraphs.append(format_table(headings, cells))
    if not all(row.covered for row in result.rows):
        paragraphs.append(
            "The bound does not cover a tokeniser that is larger, alters the text, or has another\n"
            "normaliser, split pattern or special tokens. Such a tokeniser may go below it."
        )
    return "\n\n".join(paragraphs)
