"""The entry point for training: validate the input, and dispatch to the recipe's search."""

from collections.abc import Callable, Sequence
from importlib import import_module

from tokclaims.data.pretokens.alphabet import SMALLEST_VOCABULARY
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.errors import InputError
from tokclaims.tokenisers.recipes import Recipe, check_vocab_size
from tokclaims.tokenisers.trained import TrainedTokeniser

MAX_DISTINCT_BYTES = 1_000_000_000  # kernels index the bytes of distinct pretokens with int32


def train_from_counts(
    recipe: Recipe,
    pretokens: PretokenCounts,
    sizes: Sequence[int],
    progress: Callable[[int, int], None] = lambda completed, total: None,
) -> list[TrainedTokeniser]:
    """Train one tokeniser for each of `sizes`, sharing work without changing any result.

    Each size counts the user's special tokens, which `export.finalize_tokeniser_json` adds later.
    `progress` is called with the completed and total units of work.
    """
    training_counts = prepare_training_counts(pretokens, sizes)
    reserved_count = pretokens.pretokeniser_config.min_vocab_size - SMALLEST_VOCABULARY
    search_sizes = [size - reserved_count for size in sizes]
    results = import_module(recipe.module).train(recipe, training_counts, search_sizes, progress)
    return [result._replace(size=result.size + reserved_count) for result in results]


def prepare_training_counts(pretokens: PretokenCounts, sizes: Sequence[int]) -> PretokenCounts:
    """Return `pretokens` without special tokens. Raise `InputError` if a limit is exceeded."""
    for size in sizes:
        check_vocab_size(size, pretokens.pretokeniser_config)
    pretokens = pretokens.drop_special_tokens()
    if pretokens.offsets[-1] > MAX_DISTINCT_BYTES:
        raise InputError(
            f"The corpus's distinct pretokens total {pretokens.offsets[-1]:,} bytes, over the "
            f"limit of {MAX_DISTINCT_BYTES:,}. Train on a sample of the corpus."
        )
    return pretokens
