"""Training a tokeniser."""

from tokclaims.engine.artifacts import Artifact
from tokclaims.tokenisers.recipes import Recipe
from tokclaims.tokenisers.trained import TrainedTokeniser
lazy from tokclaims.data.pretokens.counts import PretokenCounts
lazy from tokclaims.tokenisers.trainer import train_from_counts


def train_tokeniser(
    recipe: Recipe, counts: Artifact[bytes], sizes: list[int]
) -> list[TrainedTokeniser]:
    return train_from_counts(recipe, PretokenCounts.from_bytes(counts.load_result()), sizes)
