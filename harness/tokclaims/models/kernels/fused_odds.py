"""`compute_odds` as one Triton kernel, so that the logits never reach the GPU's memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor

# Consecutive programs take this many row tiles, and share one tile of weights in the L2 cache.
_ROW_TILES_PER_GROUP = 16
_CONFIGS = [
    triton.Config(
        {"TILE_ROWS": rows, "TILE_COLUMNS": columns, "TILE_DEPTH": depth},
        num_warps=warp_count,
        num_stages=stage_count,
    )
    for rows, columns, depth, warp_count, stage_count in [
        (128, 256, 64, 8, 3),
        (256, 128, 64, 8, 3),
        (128, 128, 64, 8, 3),
        (128, 128, 64, 4, 3),
        (128, 128, 32, 4, 4),
    ]
]


@triton.autotune(
    _CONFIGS,
    key=["token_count", "VOCAB_SIZE", "HIDDEN"],
    reset_to_zero=["totals"],
    cache_results=True,
)
@triton.jit
def _write_odds_tile(
    states: tl.tensor,  # (token_count, HIDDEN)
    weight: tl.tensor,  # (VOCAB_SIZE, HIDDEN)
    targets: tl.tensor,  # (token_count,)
    target_logits: tl.tensor,  # (token_count,)
    odds: tl.tensor,  # (token_count, VOCAB_SIZE), written
    totals: tl.tensor,  # (token_count,), added to
    token_count: tl.tensor,
    VOCAB_SIZE: tl.constexpr,
    HIDDEN: tl.constexpr,
    TILE_ROWS: tl.constexpr,
    TILE_COLUMNS: tl.constexpr,
    TILE_DEPTH: tl.constexpr,
) -> None:
    row_tile = tl.program_id(2) * tl.num_programs(0) + tl.program_id(0)
    rows = row_tile * TILE_ROWS + tl.arange(0, TILE_ROWS)
    columns = tl.program_id(1) * TILE_COLUMNS + tl.arange(0, TILE_COLUMNS)
    has_row = rows < token_count
    has_column = columns < VOCAB_SIZE

    logits = tl.zeros((TILE_ROWS, TILE_COLUMNS), tl.float32)
    for start in range(0, HIDDEN, TILE_DEPTH):
        depths = start + tl.arange(0, TILE_DEPTH)
        has_depth = depths < HIDDEN
        state_offsets = rows[:, None] * HIDDEN + depths[None, :]
        weight_offsets = columns[None, :] * HIDDEN + depths[:, None]
        state_tile = tl.load(states + state_offsets, has_row[:, None] & has_depth[None, :], 0.0)
        weight_tile = tl.load(
            weight + weight_offsets, has_column[None, :] & has_depth[:, None], 0.0
        )
        logits = tl.dot(state_tile, weight_tile, logits)

    row_targets = tl.load(targets + rows, has_row, 0).to(tl.int32)
    odds_tile = tl.exp(logits - tl.load(target_logits + rows, has_row, 0.0)[:, None])
    is_competitor = has_column[None, :] & (columns[None, :] != row_targets[:, None])
    odds_tile = tl.where(is_competitor, odds_tile, 0.0)
    tl.atomic_add(totals + rows, tl.sum(odds_tile, 1), has_row, sem="relaxed")
    odds_offsets = rows.to(tl.int64)[:, None] * VOCAB_SIZE + columns[None, :]
    tl.store(odds + odds_offsets, odds_tile, has_row[:, None] & has_column[None, :])


def compute_fused_odds(states: Tensor, targets: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return the result of `compute_odds`, without rounding the logits to the inputs' precision."""
    token_count, hidden = states.shape
    vocab_size = len(weight)

    def get_grid(config: dict[str, int]) -> tuple[int, int, int]:
        row_tile_count = triton.cdiv(token_count, config["TILE_ROWS"])
        return (
            min(row_tile_count, _ROW_TILES_PER_GROUP),
            triton.cdiv(vocab_size, config["TILE_COLUMNS"]),
            triton.cdiv(row_tile_count, _ROW_TILES_PER_GROUP),
        )

    odds = states.new_empty(token_count, vocab_size)
    totals = states.new_zeros(token_count, dtype=torch.float32)
    _write_odds_tile[get_grid](
        states=states.contiguous(),
        weight=weight.contiguous(),
        targets=targets.contiguous(),
        target_logits=(states.float() * weight[targets]).sum(1),
        odds=odds,
        totals=totals,
        token_count=token_count,
        VOCAB_SIZE=vocab_size,
        HIDDEN=hidden,
    )
    return odds, totals
