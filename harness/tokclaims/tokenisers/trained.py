"""The result of training. It has its own module so that its users import no trainer."""

from typing import NamedTuple


class TrainedTokeniser(NamedTuple):
    data: bytes  # the `tokenizer.json`
    size: int = 0  # less than requested if the corpus has too few candidates
    initial_size: int = 0  # the vocabulary size before the search
    round_count: int = 0  # pruning rounds, or merges
