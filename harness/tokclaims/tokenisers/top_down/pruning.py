"""The pruning loop: drop the pieces with the lowest deletion cost until the target size is met."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
lazy from scipy.special import digamma

from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.tokenisers.recipes import Recipe
from tokclaims.tokenisers.top_down import segmenting
from tokclaims.tokenisers.top_down.lattice import (
    Lattice,
    build_lattice,
    copy_lattice,
    filter_lattice,
)
from tokclaims.tokenisers.top_down.resegmenting import (
    ViterbiState,
    compute_exact_cost,
    compute_viterbi_state,
    update_viterbi_state,
)
from tokclaims.tokenisers.top_down.seeds import BYTE_PIECE_COUNT, build_frequent_seeds, build_seed

# The stock trainer drops pieces with a lower expected count. A byte's count is clamped to it.
_MIN_EXPECTED_COUNT = 0.5
_COUNT_EPSILON = 1e-30  # keeps every logarithm finite


class PrunedVocabulary(NamedTuple):
    pieces: list[bytes]  # in seed order
    scores: np.ndarray
    seed_size: int  # the number of pieces in the seed
    round_count: int


class PruningResult(NamedTuple):
    seed_ids: np.ndarray
    scores: np.ndarray
    round_count: int
    marginal_cost: float  # the highest cost among the pieces dropped in the last round


class _PruningState(NamedTuple):
    """The state of the search for `targets`, whose rounds have so far been identical."""

    targets: list[int]  # ascending
    lattice: Lattice
    scores: np.ndarray
    latest_costs: np.ndarray  # indexed by seed id
    round_count: int = 0
    marginal_cost: float = 0.0
    viterbi_state: ViterbiState | None = None  # only under compression, where scores are constant


def find_vocabularies(
    recipe: Recipe,
    pretokens: PretokenCounts,
    targets: Sequence[int],
    progress: Callable[[int, int], None],
) -> list[PrunedVocabulary]:
    """Return one vocabulary for each of `targets`, which are piece counts including the bytes.

    A vocabulary is smaller than its target if `pretokens` has too few candidate pieces.
    """
    pretokens = pretokens.to_sorted()
    if recipe.seed == "frequent":
        seeds = [seed for _, seed in build_frequent_seeds(pretokens, targets, recipe.seed_pieces)]
    else:
        seeds = [build_seed(pretokens, recipe.seed, recipe.seed_pieces)] * len(targets)
    vocabularies = {}
    for seed in {id(seed): seed for seed in seeds}.values():
        seed_targets = [t for t, t_seed in zip(targets, seeds, strict=True) if t_seed is seed]
        lattice = build_lattice(pretokens, seed)
        if recipe.start_counts or recipe.seed == "branching+words":
            counts = _compute_initial_counts(lattice, in_corpus=recipe.start_counts == "corpus")
        else:
            counts = np.empty(len(seed.ids))
            counts[seed.ids] = seed.strings.counts
        results = prune_lattice(recipe, lattice, counts, targets=seed_targets, progress=progress)
        for target, result in results.items():
            vocabularies[target] = PrunedVocabulary(
                pieces=list(seed.select_pieces(result.seed_ids).as_dict()),
                scores=result.scores,
                seed_size=len(counts),
                round_count=result.round_count,
            )
    return [vocabularies[target] for target in targets]


def prune_lattice(
    recipe: Recipe,
    lattice: Lattice,
    initial_counts: np.ndarray,
    targets: Sequence[int],
    progress: Callable[[int, int], None] = lambda completed, total: None,
) -> dict[int, PruningResult]:
    """Prune `lattice` to each of `targets`. This overwrites and invalidates `lattice`.

    `initial_counts`, indexed by seed id, give the pieces their initial probabilities.
    """
    initial_size = len(lattice.pieces)
    is_likelihood = recipe.objective == "likelihood"
    if is_likelihood:
        scores = _compute_log_probabilities(initial_counts)
    else:
        scores = np.full(initial_size, -1.0)
    stack = [
        _PruningState(sorted(set(targets)), lattice, scores, latest_costs=initial_counts.copy())
    ]
    results = {}
    while stack:
        state = stack.pop()
        if is_likelihood:
            lattice, scores, counts = _run_em_step(recipe, state.lattice, state.scores)
            state = state._replace(lattice=lattice, scores=scores)
        while state.targets and len(state.scores) <= _get_pruning_target(recipe, state.targets[-1]):
            target = state.targets.pop()
            results[target] = _build_result(recipe, state, target)
        if not state.targets:
            continue
        if not is_likelihood:
            viterbi = state.viterbi_state or compute_viterbi_state(state.lattice, state.scores)
            state = state._replace(viterbi_state=viterbi)
            counts = viterbi.counts
        costs = _compute_deletion_costs(recipe, state.lattice, state.scores, counts)
        stack += _drop_cheapest_pieces(recipe, state, costs)
        final_size = _get_pruning_target(recipe, min(targets))
        progress(initial_size - len(stack[-1].scores), initial_size - final_size)
    return results


def _build_result(recipe: Recipe, state: _PruningState, target: int) -> PruningResult:
    """Truncate the pieces of `state` to at most `target`, by their latest costs."""
    seed_ids = state.lattice.seed_ids
    size = min(target, len(state.scores))
    keep_mask = _select_highest_cost(recipe, state.latest_costs[seed_ids], size)
    return PruningResult(
        seed_ids=seed_ids[keep_mask],
        scores=state.scores[keep_mask],
        round_count=state.round_count,
        marginal_cost=state.marginal_cost,
    )


def _compute_initial_counts(lattice: Lattice, in_corpus: bool) -> np.ndarray:
    """Return each piece's length times its occurrences, which is how seeds are ranked.

    Occurrences are counted in the corpus if `in_corpus`, or else among distinct pretokens. A byte
    always has its corpus count.
    """
    counts = segmenting.count_occurrences(lattice, in_corpus=True)
    if not in_corpus:
        distinct_counts = segmenting.count_occurrences(lattice, in_corpus=False)
        counts[BYTE_PIECE_COUNT:] = distinct_counts[BYTE_PIECE_COUNT:]
    return counts * lattice.pieces["length"]


def _get_pruning_target(recipe: Recipe, target: int) -> int:
    """Return the size at which rounds stop. The stock trainer stops at 1.1 times `target`."""
    return target * 11 // 10 if recipe.cost == "stock" else target


def _drop_cheapest_pieces(
    recipe: Recipe, state: _PruningState, costs: np.ndarray
) -> list[_PruningState]:
    """Run one round. Return one state for each group of targets that keeps the same pieces."""
    state.latest_costs[state.lattice.seed_ids] = costs
    used_count = len(costs) - int(np.count_nonzero(costs == -np.inf))
    target_groups: dict[tuple[int, int], list[int]] = {}
    for target in state.targets:
        final_size = _get_pruning_target(recipe, target)
        size = _get_size_after_round(recipe, len(costs), final_size)
        round_count = state.round_count + 1
        if recipe.cost == "stock":
            size = min(size, used_count)
        # Dropping unused pieces changes no other cost, so rounds that drop only those are combined.
        while size > (next_size := _get_size_after_round(recipe, size, final_size)) >= used_count:
            size = next_size
            round_count += 1
        target_groups.setdefault((size, round_count), []).append(target)
    next_states: list[_PruningState] = []
    for (size, round_count), targets in target_groups.items():
        keep_mask = _select_highest_cost(recipe, costs, size)
        # Only the last group may overwrite the arrays of `state`.
        if len(next_states) + 1 < len(target_groups):
            lattice = copy_lattice(state.lattice)
            latest_costs = state.latest_costs.copy()
            viterbi_state = None
        else:
            lattice = state.lattice
            latest_costs = state.latest_costs
            viterbi_state = state.viterbi_state and update_viterbi_state(
                state.viterbi_state, lattice, state.scores, keep_mask=keep_mask
            )
        next_states.append(
            _PruningState(
                targets=targets,
                lattice=filter_lattice(lattice, keep_mask),
                scores=state.scores[keep_mask],
                latest_costs=latest_costs,
                round_count=round_count,
                marginal_cost=float(costs[~keep_mask].max(initial=0)),
                viterbi_state=viterbi_state,
            )
        )
    return next_states


def _get_size_after_round(recipe: Recipe, size: int, final_size: int) -> int:
    base = size - final_size if recipe.schedule == "excess" else size
    return max(final_size, size - math.ceil(base * Fraction(recipe.rate) / 100))


def _select_highest_cost(recipe: Recipe, costs: np.ndarray, size: int) -> np.ndarray:
    """Return a mask of the `size` highest `costs`, after setting the bytes' costs to infinity."""
    costs[:BYTE_PIECE_COUNT] = np.inf
    drop_count = len(costs) - size
    threshold = np.partition(costs, drop_count - 1)[drop_count - 1] if drop_count else -np.inf
    keep_mask = costs >= threshold
    tied_ids = np.flatnonzero(costs == threshold)
    if recipe.ties == "later":
        tied_ids = tied_ids[::-1]
    keep_mask[tied_ids[: np.count_nonzero(keep_mask) - size]] = False
    return keep_mask


def _compute_log_probabilities(counts: np.ndarray) -> np.ndarray:
    clamped = np.maximum(counts, _COUNT_EPSILON)
    clamped[:BYTE_PIECE_COUNT] = np.maximum(clamped[:BYTE_PIECE_COUNT], _MIN_EXPECTED_COUNT)
    return np.log(clamped / clamped.sum())


def _run_em_step(
    recipe: Recipe, lattice: Lattice, scores: np.ndarray
) -> tuple[Lattice, np.ndarray, np.ndarray]:
    """Run expectation-maximisation. Return the lattice, log-probabilities and expected counts.

    The stock trainer makes two passes, and removes rare pieces from `lattice` in each.
    """
    if recipe.cost != "stock":
        counts = segmenting.compute_expected_counts(lattice, np.exp(scores))
        return lattice, _compute_log_probabilities(counts), counts
    for _ in range(2):
        counts = segmenting.compute_expected_counts(lattice, np.exp(scores))
        keep_mask = counts >= _MIN_EXPECTED_COUNT
        total = counts[keep_mask].sum()
        keep_mask[:BYTE_PIECE_COUNT] = True
        lattice = filter_lattice(lattice, keep_mask)
        counts = counts[keep_mask]
        scores = digamma(np.maximum(counts, _MIN_EXPECTED_COUNT)) - digamma(max(total, 1))
    return lattice, scores, counts


def _compute_deletion_costs(
    recipe: Recipe, lattice: Lattice, scores: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Return the cost of deleting each piece. Minus infinity marks a piece as unused.

    Lemma 3: n (log p(s) - log p(r)), for a piece s with count n and its best replacement r.
    Lemma 4: n (len(r) - 1), which is the same when every piece scores -1.
    `counts` are expected counts under likelihood, and Viterbi counts otherwise.
    """
    if recipe.objective == "likelihood":
        if recipe.cost == "local":
            score_gaps = scores - segmenting.compute_replacement_scores(lattice, scores)
            score_gaps[:BYTE_PIECE_COUNT] = 0
            return counts * score_gaps
        counts = segmenting.compute_viterbi_counts(lattice, scores)
    used_ids = BYTE_PIECE_COUNT + np.flatnonzero(counts[BYTE_PIECE_COUNT:])
    costs = np.full(len(scores), 0.0 if recipe.cost == "exact" else -np.inf)
    costs[:BYTE_PIECE_COUNT] = np.inf
    if recipe.cost == "exact":
        viterbi_state = compute_viterbi_state(lattice, scores)
        costs[used_ids] = [
            compute_exact_cost(viterbi_state, lattice, scores, piece_id=piece_id)
            for piece_id in used_ids.tolist()
        ]
    elif recipe.cost == "stock":
        replacement_scores = segmenting.compute_stock_replacement_scores(lattice, scores, counts)
        log_probabilities = np.log(counts[used_ids] / counts.sum())
        costs[used_ids] = counts[used_ids] * (log_probabilities - replacement_scores[used_ids])
    else:
        score_gaps = scores - segmenting.compute_replacement_scores(lattice, scores)
        costs[used_ids] = counts[used_ids] * score_gaps[used_ids]
    return costs
