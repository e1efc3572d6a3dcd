"""Convex search: relax the choice of pieces to a linear programme, and round its solution.

The relaxation is that of Tempus et al., "Tokenisation via Convex Relaxations" (arXiv 2605.22821).
`relaxation` defines the terms that this package uses.
"""

from collections.abc import Callable, Sequence

import numpy as np

from tokclaims.data.pretokens.alphabet import SMALLEST_VOCABULARY, SPECIAL_TOKENS
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.tokenisers.convex.candidates import select_candidates
from tokclaims.tokenisers.convex.graph import split_long_pretokens
from tokclaims.tokenisers.convex.greedy import compute_greedy_solution
from tokclaims.tokenisers.convex.relaxation import solve_relaxation
from tokclaims.tokenisers.convex.rounding import round_solution
from tokclaims.tokenisers.export import unigram_file
from tokclaims.tokenisers.recipes import Recipe
from tokclaims.tokenisers.trained import TrainedTokeniser


def train(
    recipe: Recipe,
    pretokens: PretokenCounts,
    sizes: Sequence[int],
    progress: Callable[[int, int], None],
) -> list[TrainedTokeniser]:
    """Train one tokeniser for each of `sizes`, solving a separate relaxation for each."""
    pretokens = pretokens.to_sorted()
    segments = split_long_pretokens(pretokens)
    tokenisers: list[TrainedTokeniser] = []

    def report_overall_progress(completed: int, total: int) -> None:
        progress(100 * len(tokenisers) + 100 * completed // total, 100 * len(sizes))

    for size in sizes:
        budget = size - SMALLEST_VOCABULARY
        greedy = compute_greedy_solution(pretokens, budget)
        min_count = greedy.min_count if recipe.seed == "frequent" else 1
        candidates = select_candidates(segments, greedy.budget_multiplier, min_count)
        solution = solve_relaxation(
            candidates.graph,
            budget,
            initial_multiplier=greedy.budget_multiplier,
            min_multiplier=0,
            progress=report_overall_progress,
        )
        ranked_pieces = candidates.select_top_pieces(solution.thresholds, 2 * budget)
        pieces = round_solution(
            pretokens, ranked_pieces=ranked_pieces, greedy_pieces=greedy.pieces, budget=budget
        )
        data = unigram_file(pieces, np.full(len(pieces), -1.0))
        tokenisers.append(TrainedTokeniser(data, size=len(SPECIAL_TOKENS) + len(pieces)))
    return tokenisers
