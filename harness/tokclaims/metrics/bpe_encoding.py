"""A compiled byte-level BPE encoder for pretokens, equivalent to the library's but faster."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokclaims.data.pretokens.alphabet import to_byte_level
from tokclaims.engine.jit import inline, kernel, map_in_threads, to_int64
from tokclaims.metrics.roundtrip import RoundTripErrors
from tokclaims.tokenisers.tokeniser_file import TokeniserFile
lazy from tokclaims.data.pretokens.counts import PretokenCounts

# The kernel takes quadratic time, so the library encodes longer pretokens.
_MAX_PRETOKEN_BYTES = 512
_BLOCK_SIZE = 20_000  # pretokens per thread task
_NO_MERGE = 1 << 62


class EncodedPretokens(NamedTuple):
    """The ids of pretoken `i` are the `lengths[i]` entries of `ids` at `pretokens.offsets[i]`."""

    ids: np.ndarray  # int32 [len(pretokens.text)]
    lengths: np.ndarray  # int64 [pretokens]
    counts: np.ndarray  # int64 [max id + 1]: occurrences of each token in the corpus
    round_trip_errors: RoundTripErrors


def apply_merges(file: TokeniserFile, pretokens: PretokenCounts) -> EncodedPretokens | None:
    """Encode `pretokens`, or return None unless `file` is a standard byte-level BPE.

    Like the library, this drops any byte that `file` lacks before it applies the merges.
    """
    if (merges := file.merge_id_table) is None:
        return None
    table = np.full((1 << (2 * len(merges) + 1).bit_length(), 2), -1)
    _fill_merge_table(merges, table)
    byte_ids = file.byte_ids
    text = pretokens.text
    offsets = pretokens.offsets
    pretoken_count = len(pretokens.counts)
    ids = np.empty(len(text), np.int32)
    lengths = np.empty(pretoken_count, np.int64)

    def encode_block(bounds: tuple[int, int]) -> None:
        pair_merges = np.empty(_MAX_PRETOKEN_BYTES, np.int64)
        _encode_pretokens(text, offsets, *bounds, byte_ids, table, pair_merges, ids, lengths)

    map_in_threads(encode_block, pairwise([*range(0, pretoken_count, _BLOCK_SIZE), pretoken_count]))
    for row in np.flatnonzero(np.diff(offsets) > _MAX_PRETOKEN_BYTES).tolist():
        pretoken = to_byte_level(text[offsets[row] : offsets[row + 1]].tobytes())
        token_ids = [token.id for token in file.backend_tokenizer.model.tokenize(pretoken)]
        ids[offsets[row] : offsets[row] + len(token_ids)] = token_ids
        lengths[row] = len(token_ids)
    for row, token in pretokens.find_special_rows().items():
        ids[offsets[row]] = file.token_to_id[token]
        lengths[row] = 1
    counts = np.zeros(max(file.token_to_id.values()) + 1, np.int64)
    _count_token_ids(ids, offsets, lengths, pretokens.counts, counts)
    return EncodedPretokens(ids, lengths, counts, _find_round_trip_errors(pretokens, byte_ids < 0))


def _find_round_trip_errors(pretokens: PretokenCounts, is_dropped: np.ndarray) -> RoundTripErrors:
    """Count the characters of `pretokens` that have a byte in the mask `is_dropped`, bool [256]."""
    text = pretokens.text
    offsets = pretokens.offsets
    dropped_offsets = np.flatnonzero(is_dropped[text[: offsets[-1]]])
    dropped_bytes = set(np.flatnonzero(is_dropped).tolist())
    rows = np.searchsorted(offsets, dropped_offsets, side="right") - 1
    errors = RoundTripErrors()
    for row in np.setdiff1d(rows, list(pretokens.find_special_rows())).tolist():
        errors.is_lossless = False
        for character in text[offsets[row] : offsets[row + 1]].tobytes().decode():
            if not dropped_bytes.isdisjoint(character.encode()):
                errors.lost_characters[character] += int(pretokens.counts[row])
    return errors


@inline
def _find_slot(table: np.ndarray, left: int, right: int) -> int:
    """Return the slot of the pair (`left`, `right`), or the empty slot where it belongs."""
    pair = to_int64(left) << 32 | right
    slot = pair * 0x2545F4914F6CDD1D >> 40 & len(table) - 1
    while table[slot, 0] != pair and table[slot, 0] >= 0:
        slot = slot + 1 & len(table) - 1
    return slot


@inline
def _find_merge(table: np.ndarray, left: int, right: int) -> int:
    """Return `rank << 32 | merged_id` for the pair (`left`, `right`), or `_NO_MERGE`."""
    merge = table[_find_slot(table, left, right), 1]
    return merge if merge >= 0 else _NO_MERGE


@kernel
def _fill_merge_table(merges: np.ndarray, table: np.ndarray) -> None:
    """Insert `merges` into the hash table `table`, int64 [a power of two, 2], initially all -1.

    `merges` is [merges, 3]: the left, right and merged ids, in rank order.

    Example: the merge (5, 6, 9) at rank 2 is stored as (5 << 32 | 6, 2 << 32 | 9).
    """
    for rank in range(len(merges)):
        left, right = merges[rank, 0], merges[rank, 1]
        slot = _find_slot(table, left, right)
        table[slot, 0] = left << 32 | right
        table[slot, 1] = rank << 32 | merges[rank, 2]


@kernel
def _encode_pretokens(
    text: np.ndarray,
    offsets: np.ndarray,
    start_row: int,
    stop_row: int,
    byte_ids: np.ndarray,
    table: np.ndarray,
    pair_merges: np.ndarray,
    ids: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """Encode rows [`start_row`, `stop_row`), always applying the lowest-ranked, leftmost merge.

    `text` is uint8 [bytes], `offsets` [pretokens + 1] and `byte_ids` [256], with -1 for a byte to
    drop. `pair_merges` is int64 scratch space, and a pretoken longer than it is skipped. The
    outputs `ids` and `lengths` are laid out as in `EncodedPretokens`.

    Example: with the merges (a, a) and then (aa, a), "aaab" becomes [aa, a, b] and then [aaa, b].
    """
    for row in range(start_row, stop_row):
        tokens = ids[offsets[row] :]
        if offsets[row + 1] - offsets[row] > len(pair_merges):
            continue
        length = to_int64(0)
        for offset in range(offsets[row], offsets[row + 1]):
            tokens[length] = byte_ids[text[offset]]
            length += tokens[length] >= 0
        for index in range(length - 1):
            pair_merges[index] = _find_merge(table, tokens[index], tokens[index + 1])
        while True:
            best_merge = _NO_MERGE
            best_index = 0
            for index in range(length - 1):
                best_index = index if pair_merges[index] < best_merge else best_index
                best_merge = min(best_merge, pair_merges[index])
            if best_merge == _NO_MERGE:
                break
            tokens[best_index] = best_merge & 0xFFFFFFFF
            length -= 1
            for index in range(best_index + 1, length):
                tokens[index] = tokens[index + 1]
                pair_merges[index] = pair_merges[index + 1]
            for index in range(max(best_index - 1, 0), min(best_index + 1, length - 1)):
                pair_merges[index] = _find_merge(table, tokens[index], tokens[index + 1])
        lengths[row] = length


@kernel
def _count_token_ids(
    ids: np.ndarray,
    offsets: np.ndarray,
    lengths: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add each pretoken's weight to `counts` [max id + 1], once for each of its token ids.

    `ids` is int32 [bytes], `offsets` [pretokens + 1], and `lengths` and `weights` are [pretokens].

    Example: pretokens encoded as [0, 2] and [2], with weights [3, 4], give [3, 0, 7].
    """
    for row in range(len(lengths)):
        for offset in range(offsets[row], offsets[row] + lengths[row]):
            counts[ids[offset]] += weights[row]
