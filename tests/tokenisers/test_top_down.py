import json
from dataclasses import replace

import numpy as np
import pytest

from tests.reference import count_tokens_with_library, train_with_library
from tests.texts import (
    DEFAULT_RECIPES,
    RELEASED_RECIPES,
    count_documents,
    generate_repetitive_corpus,
    read_speeches,
    train_to_size,
)
from tests.tokenisers import reference_trainers
from tokclaims.data.pretokens.alphabet import to_byte_level
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.tokenisers import export
from tokclaims.tokenisers.tokeniser_file import TokeniserFile
from tokclaims.tokenisers.top_down import pruning, segmenting
from tokclaims.tokenisers.top_down.lattice import build_lattice
from tokclaims.tokenisers.top_down.seeds import build_frequent_seeds, build_seed

TOP_DOWN_COMP = replace(DEFAULT_RECIPES["topdowncomp"], seed="complete")
UNIGRAM_LM = replace(DEFAULT_RECIPES["unigramlm"], seed="complete")
PRUNING_RECIPES = {
    "comp": TOP_DOWN_COMP,
    "comp-released": RELEASED_RECIPES["topdowncomp"],
    "comp-fine": replace(TOP_DOWN_COMP, rate="1"),
    "comp-later-ties": replace(TOP_DOWN_COMP, ties="later"),
    "comp-exact": replace(TOP_DOWN_COMP, rate="3", cost="exact"),
    "comp-words": replace(RELEASED_RECIPES["topdowncomp"], seed="branching+words", seed_pieces=9),
    "unigram": replace(UNIGRAM_LM, rate="2"),
    "unigram-branching": replace(UNIGRAM_LM, seed="branching", schedule="excess", rate="30"),
    "unigram-words": replace(UNIGRAM_LM, seed="branching+words", rate="2"),
    "from-corpus": replace(UNIGRAM_LM, seed="branching", start_counts="corpus", rate="2"),
    "from-distinct": replace(UNIGRAM_LM, start_counts="distinct", rate="2"),
}


def list_scored_pieces(seed):
    """Return (piece, score) pairs in seed order."""
    scored_pieces = list(seed.strings.as_dict().items())
    return [scored_pieces[row] for row in np.argsort(seed.ids)]


def generate_short_pretokens(random_seed):
    """Return counts of pretokens that are short enough to enumerate every segmentation."""
    counts = generate_repetitive_corpus(random_seed, 12)[0]
    return {pretoken[:8]: count for pretoken, count in counts.items()}


@pytest.mark.parametrize("kind", ["complete", "branching"])
def test_seed_matches_the_reference(kind):
    corpora = [generate_repetitive_corpus(random_seed)[0] for random_seed in range(30)]
    corpora.append(count_documents(read_speeches(0, 3)).as_dict())
    for counts in corpora:
        for limit in (0, 7, 500, 10**6):
            actual = build_seed(PretokenCounts.from_dict(counts), kind, limit)
            expected = reference_trainers.build_seed_vocabulary(counts, kind, limit)
            assert list_scored_pieces(actual) == list(expected.items())


@pytest.mark.parametrize("recipe", PRUNING_RECIPES.values(), ids=PRUNING_RECIPES)
def test_pruning_matches_the_reference(recipe):
    multi_round_count = 0
    for random_seed in range(16):
        counts = generate_short_pretokens(random_seed)
        target = 257 + random_seed % 6
        expected = reference_trainers.train_top_down(counts, recipe, target)
        if expected.has_near_tie:
            continue
        (actual,) = pruning.find_vocabularies(
            recipe, PretokenCounts.from_dict(counts), [target], progress=lambda *_: None
        )
        assert actual.pieces == list(expected.scores)
        assert actual.round_count == expected.round_count
        assert actual.scores.tolist() == pytest.approx(list(expected.scores.values()), rel=1e-6)
        multi_round_count += expected.round_count > 1
    assert multi_round_count >= 5


def test_viterbi_counts_break_ties_as_the_library_encoder_does():
    documents = read_speeches(0, 60)
    pretokens = count_documents(documents).to_sorted()
    seed = build_seed(pretokens, "complete", 1500)
    pieces = [piece for piece, _ in list_scored_pieces(seed)]
    scores = np.full(len(pieces), -1.0)
    file = TokeniserFile(export.unigram_file(pieces, scores), "")
    expected = count_tokens_with_library(file.backend_tokenizer, documents)
    actual = segmenting.compute_viterbi_counts(build_lattice(pretokens, seed), scores)
    assert actual.tolist() == [expected[piece_id + 2] for piece_id in range(len(pieces))]


def test_expected_counts_do_not_underflow_on_a_long_pretoken():
    rng = np.random.default_rng(0)
    pretoken = rng.choice(list(b"abcdefgh"), 20_000).astype(np.uint8).tobytes()
    pretokens = PretokenCounts.from_dict({pretoken: 3, pretoken[:9000] + b"z": 2}).to_sorted()
    lattice = build_lattice(pretokens, build_seed(pretokens, "complete", 300))
    probabilities = np.full(len(lattice.pieces), 1 / len(lattice.pieces))
    counts = segmenting.compute_expected_counts(lattice, probabilities)
    assert counts @ lattice.pieces["length"] == pytest.approx(pretokens.raw_bytes, rel=1e-9)


def test_released_unigram_recipe_approximates_the_stock_trainer():
    documents = read_speeches(0, 40)
    held_out = read_speeches(40, 45)
    expected = train_with_library("unigram", documents, 2000)
    trained = train_to_size(RELEASED_RECIPES["unigramlm"], count_documents(documents), 2000)
    actual = TokeniserFile(trained.data, "").backend_tokenizer
    assert len(actual.get_vocab().keys() & expected.get_vocab().keys()) >= 0.97 * 2000
    assert count_tokens_with_library(actual, held_out).total() == pytest.approx(
        count_tokens_with_library(expected, held_out).total(), rel=0.005
    )


@pytest.mark.parametrize("method", ["topdowncomp", "unigramlm"])
def test_branching_seed_omits_a_word_that_is_no_prefix_of_another_pretoken(method):
    pretokens = count_documents([" zebra" * 1000 + " cat cats dog dogs"])

    def train_vocabulary(recipe):
        model = json.loads(train_to_size(recipe, pretokens, 260).data)["model"]
        return [piece for piece, _ in model["vocab"]]

    assert to_byte_level(b" zebra") in train_vocabulary(DEFAULT_RECIPES[method])
    assert to_byte_level(b" zebra") not in train_vocabulary(RELEASED_RECIPES[method])


@pytest.mark.parametrize("rate", ["10", "0.5"])
def test_incremental_resegmentation_matches_a_full_pass(monkeypatch, rate):
    recipe = replace(RELEASED_RECIPES["topdowncomp"], rate=rate)
    pretokens = count_documents(read_speeches(0, 8))
    update_viterbi_state = pruning.update_viterbi_state
    states = []

    def record_update(*args, **kwargs):
        states.append(update_viterbi_state(*args, **kwargs))
        return states[-1]

    monkeypatch.setattr(pruning, "update_viterbi_state", record_update)
    actual = train_to_size(recipe, pretokens, 600)
    assert sum(state is not None for state in states) > 20
    monkeypatch.setattr(pruning, "update_viterbi_state", lambda *args, **kwargs: None)
    assert actual == train_to_size(recipe, pretokens, 600)


@pytest.mark.parametrize(
    ("kind", "start_counts"), [("branching", "distinct"), ("complete", "corpus")]
)
def test_start_counts_default_to_those_that_rank_the_seed(kind, start_counts):
    recipe = replace(RELEASED_RECIPES["unigramlm"], seed=kind)
    explicit_recipe = replace(recipe, start_counts=start_counts)
    pretokens = count_documents(read_speeches(0, 4))
    assert train_to_size(explicit_recipe, pretokens, 700) == train_to_size(recipe, pretokens, 700)


@pytest.mark.parametrize("copies", [1, 3])
def test_frequent_seed_uses_the_highest_min_count_that_the_target_allows(copies):
    pretokens = count_documents(read_speeches(0, 3) * copies)
    complete_seed = reference_trainers.build_seed_vocabulary(pretokens.as_dict(), "complete", 10**6)

    def filter_seed(min_count):
        return [
            (piece, score)
            for piece, score in complete_seed.items()
            if len(piece) == 1 or score >= min_count * len(piece)
        ]

    sizes = {multiple: len(filter_seed(multiple * copies)) for multiple in (2, 3, 4, 5)}
    targets = [sizes[5] // 6, sizes[5] // 6 + 1, sizes[3] // 6, sizes[2], sizes[2] + 1]
    results = build_frequent_seeds(pretokens, targets)
    min_counts = [min_count for min_count, _ in results]
    assert min_counts == [5 * copies, 4 * copies, 3 * copies, 2 * copies, 2]
    for min_count, seed in results:
        assert list_scored_pieces(seed) == filter_seed(min_count)
