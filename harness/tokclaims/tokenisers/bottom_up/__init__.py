"""Bottom-up search: start from the bytes and merge pairs of tokens."""

from collections.abc import Callable, Sequence

from tokclaims.data.pretokens.alphabet import SMALLEST_VOCABULARY
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.tokenisers.bottom_up.merging import find_merges
from tokclaims.tokenisers.export import build_bpe_json
from tokclaims.tokenisers.recipes import Recipe
from tokclaims.tokenisers.trained import TrainedTokeniser


def train(
    recipe: Recipe,
    pretokens: PretokenCounts,
    sizes: Sequence[int],
    progress: Callable[[int, int], None],
) -> list[TrainedTokeniser]:
    """Train one tokeniser for each of `sizes`, each from a prefix of one list of merges."""
    merges = find_merges(recipe, pretokens, max(sizes) - SMALLEST_VOCABULARY, progress)
    prefixes = (merges[: size - SMALLEST_VOCABULARY] for size in sizes)
    return [
        TrainedTokeniser(
            data=build_bpe_json(prefix),
            size=SMALLEST_VOCABULARY + len(prefix),
            initial_size=SMALLEST_VOCABULARY,
            round_count=len(prefix),
        )
        for prefix in prefixes
    ]
