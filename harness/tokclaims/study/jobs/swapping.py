"""Swapping a top-down file's unused entries for pretokens, and measuring the effect."""

from itertools import islice
from typing import NamedTuple

from tokclaims.data.documents import iter_document_batches, iter_document_bytes
from tokclaims.data.text import Text
from tokclaims.engine.artifacts import Artifact
from tokclaims.metrics.token_counts import PretokenCache, count_tokens_in_pretokens
from tokclaims.tokenisers.tokeniser_file import TokeniserFile
from tokclaims.tokenisers.trained import TrainedTokeniser
lazy from tokclaims.data.pretokens.counts import PretokenCounts, count_pretokens
lazy from tokclaims.metrics.swaps import apply_swaps, count_tokens_with_additions, plan_swaps

_FILE_NAME = "a tokeniser of the study"


class SwapCurve(NamedTuple):
    """One element per point. The first point has no swaps."""

    swap_counts: list[int]
    top_down_tokens: list[int]
    bottom_up_tokens: list[int]  # with as many additions


def count_alternate_documents(text: Text, first_index: int) -> bytes:
    """Return the `PretokenCounts` of every second document of `text`, from `first_index`."""
    documents = islice(iter_document_bytes(text.iter_batches()), first_index, None, 2)
    return count_pretokens(iter_document_batches(documents)).to_bytes()


def measure_swap_curve(
    top_down: Artifact[TrainedTokeniser],
    bottom_up: Artifact[TrainedTokeniser],
    selection_counts: Artifact[bytes],
    test_counts: Artifact[bytes],
    has_probabilities: bool,
    max_swap_counts: tuple[int, ...],
) -> SwapCurve:
    """Choose swaps on `selection_counts`, and count the tokens of `test_counts` after them.

    Each of `max_swap_counts` is reduced to the number of swaps that are possible.
    """
    selection = _load_cache(selection_counts)
    test = _load_cache(test_counts)
    data = top_down.load_result().data
    file = TokeniserFile(data, _FILE_NAME)
    swaps = plan_swaps(file, selection, max(max_swap_counts))
    swap_counts = sorted({0, *(min(count, len(swaps)) for count in max_swap_counts)})

    def count_tokens_after(swap_count: int) -> int:
        # An entry can be part of any pretoken, so all of them are encoded again.
        swapped_file = file
        if swap_count:
            swapped_data = apply_swaps(data, swaps[:swap_count], has_probabilities)
            swapped_file = TokeniserFile(swapped_data, _FILE_NAME)
        return int(count_tokens_in_pretokens(swapped_file, test).counts.sum())

    control = TokeniserFile(bottom_up.load_result().data, _FILE_NAME)
    return SwapCurve(
        swap_counts=swap_counts,
        top_down_tokens=list(map(count_tokens_after, swap_counts)),
        bottom_up_tokens=count_tokens_with_additions(control, selection, test, swap_counts),
    )


def swap_entries(
    tokeniser: Artifact[TrainedTokeniser],
    counts: Artifact[bytes],
    has_probabilities: bool,
    max_swap_count: int,
) -> TrainedTokeniser:
    """Return `tokeniser` after the swaps that `counts` select. `round_count` is their number."""
    data = tokeniser.load_result().data
    swaps = plan_swaps(TokeniserFile(data, _FILE_NAME), _load_cache(counts), max_swap_count)
    return TrainedTokeniser(apply_swaps(data, swaps, has_probabilities), round_count=len(swaps))


def _load_cache(counts: Artifact[bytes]) -> PretokenCache:
    return PretokenCache(PretokenCounts.from_bytes(counts.load_result()))
