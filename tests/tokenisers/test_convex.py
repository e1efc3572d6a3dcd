import json
import random
from dataclasses import replace
from functools import cache

import numba
import numpy as np
import pytest

from tests.reference import count_tokens_with_library
from tests.texts import (
    DEFAULT_RECIPES,
    count_documents,
    generate_repetitive_corpus,
    read_speeches,
    train_to_size,
)
from tests.tokenisers.reference_optima import (
    compute_lp_optimum,
    compute_min_token_count,
    find_optimum_by_brute_force,
)
from tokclaims.data.pretokens.alphabet import from_byte_level
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.tokenisers.convex import candidates, fast_math, greedy, sweeps
from tokclaims.tokenisers.convex.graph import split_long_pretokens
from tokclaims.tokenisers.convex.lower_bounds import compute_lower_bound, evaluate_dual_bound
from tokclaims.tokenisers.tokeniser_file import TokeniserFile

CONVEX = DEFAULT_RECIPES["convex"]
CONVEX_COMPLETE = replace(CONVEX, seed="complete")
BPE = DEFAULT_RECIPES["bpe"]


def generate_tiny_counts(seed):
    """Return pretoken counts that are small enough to try every vocabulary."""
    counts = generate_repetitive_corpus(seed, 7)[0]
    return {pretoken[:6]: count for pretoken, count in counts.items()}


@cache
def find_tiny_optimum(seed, budget):
    return find_optimum_by_brute_force(generate_tiny_counts(seed), budget)


def generate_dna(line_count, line_length):
    rng = random.Random(0)
    return ["".join(rng.choices("ACGT", k=line_length)) for _ in range(line_count)]


def generate_table_rules(line_count):
    rng = random.Random(0)
    rows = (["-" * rng.randint(5, 60) for _ in range(4)] for _ in range(line_count))
    return [f"+{'+'.join(cells)}+" for cells in rows]


def get_pieces(trained):
    return {from_byte_level(piece) for piece, _ in json.loads(trained.data)["model"]["vocab"][2:]}


def count_tokens(trained, documents):
    tokeniser = TokeniserFile(trained.data, "").backend_tokenizer
    return count_tokens_with_library(tokeniser, documents).total()


def count_training_tokens(recipe, documents, size):
    return count_tokens(train_to_size(recipe, count_documents(documents), size), documents)


def test_bound_is_near_the_lp_optimum_and_below_the_brute_force_optimum():
    for seed in range(40):
        counts = generate_tiny_counts(seed)
        budget = seed % 4
        bound = compute_lower_bound(PretokenCounts.from_dict(counts), 258 + budget)
        assert bound >= 0.99 * compute_lp_optimum(counts, budget)
        assert bound <= find_tiny_optimum(seed, budget)


@pytest.mark.parametrize(
    ("limit", "value"), [("_MAX_UNFILTERED_BYTES", 0), ("MAX_PIECES", 2), ("MAX_OCCURRENCES", 30)]
)
def test_bound_is_valid_for_random_duals_and_excluded_pieces(monkeypatch, limit, value):
    monkeypatch.setattr(candidates, limit, value)
    rng = np.random.default_rng(0)
    filtered_count = 0
    for seed in range(25):
        counts = generate_tiny_counts(seed)
        budget = 1 + seed % 2
        pretokens = PretokenCounts.from_dict(counts).to_sorted()
        optimum = find_tiny_optimum(seed, budget)
        assert compute_lower_bound(pretokens, 258 + budget) <= optimum
        candidate_set = candidates.select_candidates(pretokens, rng.uniform(0, 100))
        filtered_count += candidate_set.max_excluded_saving > 0
        graph = candidate_set.graph
        for scale in (0.1, 1, 5):
            dual_variables = np.zeros(len(graph.starts), np.float32)
            dual_variables[graph.piece_edges] = rng.uniform(0, scale, len(graph.piece_edges))
            assert evaluate_dual_bound(candidate_set, dual_variables, budget) <= optimum
    assert filtered_count > 5


@pytest.mark.parametrize("budget", [15, 120])
def test_bound_matches_the_lp_optimum_on_prose(budget):
    rows = sorted(count_documents(read_speeches(0, 2)).as_dict().items())
    counts = dict(random.Random(0).sample(rows, 200))
    optimum = compute_lp_optimum(counts, budget)
    bound = compute_lower_bound(PretokenCounts.from_dict(counts), 258 + budget)
    assert 0.998 * optimum <= bound <= optimum + 1


def test_bound_and_training_cover_pieces_over_16_bytes():
    stem = bytes(random.Random(0).choices(b"abcdefgh", k=40))
    pretokens = PretokenCounts.from_dict({stem + b"x": 10, stem + b"y": 10, b"z" + stem: 10})
    assert compute_lower_bound(pretokens, 259) == 60
    assert stem in get_pieces(train_to_size(CONVEX_COMPLETE, pretokens, 259))


def test_bound_counts_special_tokens_and_long_pretokens_as_one_token():
    pretokens = count_documents(["^" * 200_000, "ab<|endoftext|>" * 7])
    assert compute_lower_bound(pretokens, 259) == 1 + 7 + 7
    assert max(map(len, get_pieces(train_to_size(CONVEX, pretokens, 260)))) >= 16


@pytest.mark.parametrize(("line_count", "line_length"), [(1, 30_000), (120, 256), (300, 100)])
def test_convex_gives_fewer_tokens_than_bpe_on_dna(line_count, line_length):
    documents = generate_dna(line_count, line_length)
    bpe_count = count_training_tokens(BPE, documents, 400)
    assert count_training_tokens(CONVEX, documents, 400) < bpe_count


def test_convex_learns_a_piece_that_occurs_only_in_long_pretokens():
    rng = random.Random(0)
    motif = bytes(rng.choices(b"abcdefgh", k=40))
    counts = {b"".join(rng.randbytes(9) + motif for _ in range(20)): 1 for _ in range(5)}
    assert motif in get_pieces(train_to_size(CONVEX, PretokenCounts.from_dict(counts), 262))


def test_long_pretokens_are_split_into_segments_with_their_counts():
    counts = {b"a" * 600: 2, b"a" * 255: 1, b"b" * 256: 5, b"b": 1}
    expected = {b"a" * 90: 2, b"a" * 255: 5, b"b": 6, b"b" * 255: 5}
    actual = split_long_pretokens(PretokenCounts.from_dict(counts).to_sorted()).as_dict()
    assert list(actual.items()) == list(expected.items())


def test_bound_allows_for_a_piece_as_long_as_a_long_pretoken():
    pretokens = count_documents(generate_dna(3, 1000) * 10)
    assert compute_lower_bound(pretokens, 258 + 3) == 30  # one piece for each distinct document


def test_bound_is_valid_for_a_mix_of_short_and_long_pretokens(monkeypatch):
    monkeypatch.setattr(candidates, "MAX_PRETOKEN_BYTES", 4)
    monkeypatch.setattr("tokclaims.tokenisers.convex.graph.MAX_PRETOKEN_BYTES", 4)
    monkeypatch.setattr(greedy, "_MAX_WORD_BYTES", 0)
    for seed in range(20):
        counts = generate_tiny_counts(seed)
        budget = seed % 3
        bound = compute_lower_bound(PretokenCounts.from_dict(counts), 258 + budget)
        assert bound <= find_tiny_optimum(seed, budget)


def test_dense_graph_takes_few_sweeps_and_convex_stays_between_the_bound_and_bpe():
    documents = generate_table_rules(100)
    sweep_numbers = []
    bound = compute_lower_bound(
        count_documents(documents), 300, lambda completed, total: sweep_numbers.append(completed)
    )
    assert len(sweep_numbers) <= 15
    bpe_count = count_training_tokens(BPE, documents, 300)
    assert bound <= count_training_tokens(CONVEX, documents, 300) <= bpe_count


def test_corpus_of_single_bytes_gives_an_exact_bound_and_no_pieces():
    assert compute_lower_bound(count_documents(["a", "b", "a"]), 300) == 3
    assert train_to_size(CONVEX, count_documents(["a", "b"]), 300).size == 258


def test_convex_is_closer_to_the_bound_than_the_greedy_searches():
    documents = read_speeches(0, 6)
    bound = compute_lower_bound(count_documents(documents), 1500)
    assert bound <= count_training_tokens(CONVEX_COMPLETE, documents, 1500) <= 1.015 * bound
    for method in ("bpe", "topdowncomp"):
        assert count_training_tokens(DEFAULT_RECIPES[method], documents, 1500) > 1.015 * bound


def test_convex_usually_finds_the_optimal_vocabulary_of_a_tiny_corpus():
    def is_optimal(seed):
        counts = generate_tiny_counts(seed)
        pieces = get_pieces(train_to_size(CONVEX_COMPLETE, PretokenCounts.from_dict(counts), 260))
        return compute_min_token_count(counts, pieces) == find_tiny_optimum(seed, 2)

    assert sum(map(is_optimal, range(15))) >= 14


@pytest.mark.parametrize("method", ["topdowncomp", "unigramlm", "convex"])
def test_default_seed_does_not_overfit_a_duplicated_corpus(method):
    documents = read_speeches(0, 24)
    held_out = read_speeches(24, 30)
    duplicated = count_documents(documents * 2)
    recipe = DEFAULT_RECIPES[method]
    expected = train_to_size(recipe, count_documents(documents), 3000)
    actual = train_to_size(recipe, duplicated, 3000)
    assert len(get_pieces(actual) & get_pieces(expected)) >= 2950
    bpe = train_to_size(BPE, duplicated, 3000)
    complete = train_to_size(replace(recipe, seed="complete"), duplicated, 3000)
    token_count = count_tokens(actual, held_out)
    assert token_count < 1.02 * count_tokens(bpe, held_out)
    assert token_count < count_tokens(complete, held_out)


def test_ascent_step_adds_the_log_odds_from_enumerating_every_path():
    pretokens = PretokenCounts.from_dict({b"abab": 3, b"bab": 2}).to_sorted()
    graph = candidates.select_candidates(pretokens, 0).graph
    temperature = 0.5
    duals = np.zeros(len(graph.starts), np.float32)
    duals[graph.piece_edges] = np.random.default_rng(0).uniform(0, 2, len(graph.piece_edges))
    next_duals = duals.copy()
    sweeps.take_dual_ascent_step(
        graph,
        start_chunk=0,
        stop_chunk=1,
        dual_variables=duals,
        previous_duals=next_duals,
        temperature=temperature,
        step_size=1.0,
        momentum=0.8,
        scratch=sweeps.ScratchBuffers.allocate_for_graph(graph),
    )

    def list_paths(node):
        edges = np.flatnonzero(graph.starts == node)
        return [[edge, *tail] for edge in edges for tail in list_paths(graph.stops[edge])] or [[]]

    def sum_weights(paths):
        return sum(2 ** (-(1 + duals[path]).sum() / temperature) for path in paths)

    for edge in graph.piece_edges:
        paths = list_paths(0 if graph.stops[edge] <= 4 else 5)
        weight_with_edge = sum_weights(path for path in paths if edge in path)
        weight_without_edge = sum_weights(path for path in paths if edge not in path)
        expected = np.log2(weight_with_edge / weight_without_edge)
        assert next_duals[edge] - duals[edge] == pytest.approx(expected, abs=1e-3)


def test_projection_makes_every_dual_sum_equal_the_budget_multiplier():
    graph = candidates.select_candidates(count_documents(read_speeches(0, 1)).to_sorted(), 0).graph
    piece_offsets = graph.piece_offsets[256:]
    piece_count = len(piece_offsets) - 1
    rng = np.random.default_rng(0)
    duals = rng.normal(size=len(graph.starts)).astype(np.float32)
    thresholds = rng.normal(0, 3, piece_count)
    initial_duals = duals[graph.piece_edges]
    sweeps.project_onto_simplex(
        graph,
        start_piece=0,
        stop_piece=piece_count,
        dual_variables=duals,
        budget_multiplier=4.0,
        thresholds=thresholds,
        active_weights=np.empty(piece_count),
        scratch=np.empty_like(initial_duals),
    )
    actual = duals[graph.piece_edges]
    expected = np.maximum(initial_duals - np.repeat(thresholds, np.diff(piece_offsets)), 0)
    assert np.allclose(actual, expected, atol=1e-5)
    assert np.allclose(np.add.reduceat(graph.weights * actual, piece_offsets[:-1]), 4, atol=1e-3)


def test_fast_exp2_and_log2_are_accurate_to_five_digits():
    evaluate_both = numba.njit(lambda x, y: (fast_math.exp2(x), fast_math.log2(y)))
    for x in np.linspace(-100, 100, 999, dtype=np.float32):
        power, logarithm = evaluate_both(x, np.float32(2 ** float(x)))
        assert power == pytest.approx(2 ** float(x), rel=2e-5)
        assert logarithm == pytest.approx(x, abs=2e-5)
