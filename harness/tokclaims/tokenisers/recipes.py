"""`Recipe`, the immutable configuration of a trainer, and its limits."""

from dataclasses import dataclass
from typing import Literal

from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.errors import InputError

MAX_VOCAB_SIZE = 1_000_000
MAX_SEED_PIECES = 1_000_000
UNLIMITED_SEED_PIECES = 2**31 - 1

SeedVocabulary = Literal["frequent", "complete", "branching", "branching+words"]
#: A library version that needs a different layout of `tokenizer.json` from the default.
Target = Literal["tokenizers-1"]


@dataclass(frozen=True)
class Recipe:
    #: The module of this package that implements the search: "bottom-up" is `bottom_up`.
    search: str
    objective: Literal["compression", "likelihood", "approximate likelihood"]
    #: Bottom-up: whether "aaa" contains the pair (a, a) twice, or once as the paper says.
    self_pairs: Literal["overlapping", "disjoint"] = "disjoint"
    #: Top-down: the kind of seed vocabulary, and its maximum size excluding the bytes.
    seed: SeedVocabulary = "frequent"
    seed_pieces: int = MAX_SEED_PIECES
    #: Top-down: the counts for the initial probabilities. By default, those that rank the seed.
    start_counts: Literal["corpus", "distinct"] | None = None
    #: Top-down: a round drops this percentage of the vocabulary, or of its excess over the target.
    rate: str = "10"
    schedule: Literal["vocabulary", "excess"] = "vocabulary"
    #: Top-down: Lemmas 3 and 4, a full resegmentation, or the stock `tokenizers` Unigram trainer.
    cost: Literal["local", "exact", "stock"] = "local"
    #: Top-down: which of two pieces with equal cost is dropped first, by seed order.
    ties: Literal["earlier", "later"] = "earlier"

    @property
    def module(self) -> str:
        return "tokclaims.tokenisers." + self.search.replace("-", "_")


def check_vocab_size(size: int, config: PreTokeniserConfig) -> None:
    """Raise `InputError` unless `size` is from `config.min_vocab_size` to `MAX_VOCAB_SIZE`."""
    if not config.min_vocab_size <= size <= MAX_VOCAB_SIZE:
        raise InputError(
            f"A vocabulary of {size:,} is out of range. Ask for {config.min_vocab_size} "
            f"(the bytes and the special tokens) to {MAX_VOCAB_SIZE:,}."
        )
