"""Slow reference implementations of both searches, which recount everything at every step.

`counts` maps pretokens to counts. `corpus` maps segmented pretokens, as tuples, to counts.
"""

import math
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from tokclaims.data.pretokens.alphabet import BYTES, to_byte_level


class Merge(NamedTuple):
    left: int
    right: int
    gain: float


class TopDownResult(NamedTuple):
    scores: dict[bytes, float]  # of the remaining pieces, in seed order
    round_count: int
    has_near_tie: bool  # whether rounding error could have changed a round


def apply_merge(tokens, pair):
    merged = []
    remaining = list(tokens)
    while remaining:
        length = 2 if tuple(remaining[:2]) == pair else 1
        merged.append(b"".join(remaining[:length]))
        del remaining[:length]
    return tuple(merged)


def merge_in_corpus(corpus, pair):
    return {apply_merge(tokens, pair): count for tokens, count in corpus.items()}


@cache
def compute_xlogx(x):
    return x * Decimal(x).ln() if x > 0 else Decimal(0)


def count_tokens(corpus):
    token_counts = Counter()
    for tokens, count in corpus.items():
        for token in tokens:
            token_counts[token] += count
    return token_counts


def compute_corpus_nll(corpus):
    token_counts = count_tokens(corpus)
    return compute_xlogx(token_counts.total()) - sum(map(compute_xlogx, token_counts.values()))


def count_pairs(corpus, overlapping):
    pair_counts = Counter()
    for tokens, count in corpus.items():
        for pair, occurrences in Counter(pairwise(tokens)).items():
            if not overlapping:
                occurrences = len(tokens) - len(apply_merge(tokens, pair))
            pair_counts[pair] += count * occurrences
    return pair_counts


def compute_merge_gains(corpus, recipe):
    """Return the gain of each pair that occurs at least twice.

    With disjoint self-pairs, the likelihood gain is measured by merging, without using Lemma 2.
    """
    token_counts = count_tokens(corpus)
    total = token_counts.total()
    nll = compute_corpus_nll(corpus)
    overlapping = recipe.self_pairs == "overlapping"
    gains = {}
    for pair, k in count_pairs(corpus, overlapping).items():
        a, b = (token_counts[token] for token in pair)
        if k < 2:
            continue
        if recipe.objective == "compression":
            gain = Decimal(k)
        elif recipe.objective == "approximate likelihood":
            gain = k * ((Decimal(total * k) / (a * b)).ln() - 1)
        elif overlapping:
            f = compute_xlogx
            gain = f(a - k) - f(a) + f(b - k) - f(b) + f(k) - f(total - k) + f(total)
        else:
            gain = nll - compute_corpus_nll(merge_in_corpus(corpus, pair))
        gains[pair] = round(gain, 15)
    return gains


def train_bottom_up(counts, recipe, vocab_size):
    corpus = {tuple(bytes([b]) for b in pretoken): count for pretoken, count in counts.items()}
    ids = {bytes([byte]): token_id for token_id, byte in enumerate(BYTES)}
    merges = []
    while len(ids) < vocab_size and (gains := compute_merge_gains(corpus, recipe)):
        pair = min(gains, key=lambda pair: (-gains[pair], ids[pair[0]], ids[pair[1]]))
        merges.append(Merge(ids[pair[0]], ids[pair[1]], float(gains[pair])))
        ids.setdefault(b"".join(pair), len(ids))
        corpus = merge_in_corpus(corpus, pair)
    return merges


def build_seed_vocabulary(counts, kind, limit):
    """Return each piece's score, in seed order."""
    weights = Counter()
    next_bytes = {}
    for pretoken, count in counts.items():
        for start in range(len(pretoken)):
            for stop in range(start + 2, min(start + 16, len(pretoken)) + 1):
                weights[pretoken[start:stop]] += count if kind == "complete" else 1
                next_bytes.setdefault(pretoken[start:stop], set()).add(pretoken[stop : stop + 1])
    scores = {
        piece: len(piece) * weight
        for piece, weight in weights.items()
        if (weight if kind == "complete" else len(next_bytes[piece])) >= 2
    }
    ranked = sorted(scores, key=lambda piece: (scores[piece], to_byte_level(piece)), reverse=True)
    byte_counts = count_tokens(counts)
    byte_scores = {bytes([byte]): byte_counts[byte] for byte in BYTES}
    return byte_scores | {piece: scores[piece] for piece in ranked[:limit]}


def compute_initial_counts(counts, recipe):
    pieces = build_seed_vocabulary(counts, recipe.seed.removesuffix("+words"), recipe.seed_pieces)
    if recipe.seed == "branching+words":
        words = (word for word, count in counts.items() if count >= 2 and len(word) <= 16)
        pieces |= dict.fromkeys(sorted(words))
    default_source = "corpus" if recipe.seed == "complete" else "distinct"
    in_corpus = (recipe.start_counts or default_source) == "corpus"

    def count_occurrences(piece):
        return sum(
            count if in_corpus or len(piece) == 1 else 1
            for pretoken, count in counts.items()
            for start in range(len(pretoken))
            if pretoken.startswith(piece, start)
        )

    return {piece: len(piece) * count_occurrences(piece) for piece in pieces}


def list_segmentations(text, pieces):
    if not text:
        return [()]
    return [
        (text[:length], *remainder)
        for length in range(1, len(text) + 1)
        if text[:length] in pieces
        for remainder in list_segmentations(text[length:], pieces)
    ]


def find_best_segmentation(text, scores):
    """Break ties by the longest last piece, then by the longest piece before it, and so on."""
    return max(
        list_segmentations(text, scores),
        key=lambda tokens: (sum(map(scores.get, tokens)), list(map(len, reversed(tokens)))),
    )


def compute_viterbi_counts(counts, scores):
    corpus = {find_best_segmentation(pretoken, scores): count for pretoken, count in counts.items()}
    return count_tokens(corpus)


def compute_expected_counts(counts, scores):
    expected_counts = Counter()
    for pretoken, count in counts.items():
        probabilities = {
            tokens: math.exp(sum(map(scores.get, tokens)))
            for tokens in list_segmentations(pretoken, scores)
        }
        total = sum(probabilities.values())
        for tokens, probability in probabilities.items():
            for token in tokens:
                expected_counts[token] += count * probability / total
    return expected_counts


def fit_log_probabilities(piece_counts, pieces):
    clamped = {
        piece: max(piece_counts[piece], 0.5 if len(piece) == 1 else 1e-30) for piece in pieces
    }
    total = sum(clamped.values())
    return {piece: math.log(count / total) for piece, count in clamped.items()}


def compute_deletion_costs(counts, scores, piece_counts, recipe):
    costs = {}
    for piece in list(scores)[256:]:
        other_scores = scores.copy()
        del other_scores[piece]
        if recipe.cost == "exact":  # only tested under compression
            new_token_count = compute_viterbi_counts(counts, other_scores).total()
            costs[piece] = new_token_count - piece_counts.total()
        else:
            replacement = find_best_segmentation(piece, other_scores)
            costs[piece] = piece_counts[piece] * (scores[piece] - sum(map(scores.get, replacement)))
    return costs


def train_top_down(counts, recipe, target):
    initial_counts = compute_initial_counts(counts, recipe)
    is_likelihood = recipe.objective == "likelihood"
    if is_likelihood:
        scores = fit_log_probabilities(initial_counts, initial_counts)
    else:
        scores = dict.fromkeys(initial_counts, -1.0)
    round_count = 0
    has_near_tie = False
    while True:
        if is_likelihood:
            piece_counts = compute_expected_counts(counts, scores)
            scores = fit_log_probabilities(piece_counts, scores)
        else:
            piece_counts = compute_viterbi_counts(counts, scores)
        if len(scores) <= target:
            return TopDownResult(scores, round_count, has_near_tie)
        costs = compute_deletion_costs(counts, scores, piece_counts=piece_counts, recipe=recipe)
        excess = len(scores) - target
        base = excess if recipe.schedule == "excess" else len(scores)
        drop_count = min(excess, math.ceil(base * Fraction(recipe.rate) / 100))
        order = sorted(reversed(costs) if recipe.ties == "later" else costs, key=costs.get)
        if is_likelihood and drop_count < len(order):
            boundary_costs = costs[order[drop_count - 1]], costs[order[drop_count]]
            has_near_tie |= math.isclose(*boundary_costs, rel_tol=1e-9)
        for piece in order[:drop_count]:
            del scores[piece]
        round_count += 1
