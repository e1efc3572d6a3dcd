"""Top-down search: start from a seed vocabulary and prune it."""

from collections.abc import Callable, Sequence

from tokclaims.data.pretokens.alphabet import SPECIAL_TOKENS
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.tokenisers.export import unigram_file
from tokclaims.tokenisers.recipes import Recipe
from tokclaims.tokenisers.top_down.pruning import find_vocabularies
from tokclaims.tokenisers.trained import TrainedTokeniser


def train(
    recipe: Recipe,
    pretokens: PretokenCounts,
    sizes: Sequence[int],
    progress: Callable[[int, int], None],
) -> list[TrainedTokeniser]:
    """Train one tokeniser for each of `sizes`, which include the special tokens."""
    special_count = len(SPECIAL_TOKENS)
    targets = [size - special_count for size in sizes]
    return [
        TrainedTokeniser(
            data=unigram_file(vocabulary.pieces, vocabulary.scores),
            size=special_count + len(vocabulary.pieces),
            initial_size=special_count + vocabulary.seed_size,
            round_count=vocabulary.round_count,
        )
        for vocabulary in find_vocabularies(recipe, pretokens, targets, progress=progress)
    ]
