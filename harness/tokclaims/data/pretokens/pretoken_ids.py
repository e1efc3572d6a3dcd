"""Text as a sequence of pretoken ids, so that each distinct pretoken is encoded only once."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokclaims.data.documents import get_buffers
from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.data.pretokens.hash_counter import HashCounter
from tokclaims.data.pretokens.pretokeniser import pretokenise


class PretokenSequence(NamedTuple):
    pretokens: PretokenCounts
    pretoken_ids: np.ndarray  # int32 [occurrences]: row indices into `pretokens`
    document_offsets: np.ndarray  # [documents + 1], into `pretoken_ids`


def build_pretoken_sequence(
    batches: Iterable[pa.Array], config: PreTokeniserConfig
) -> PretokenSequence:
    counter = HashCounter()
    id_arrays = []
    offset_arrays = [np.zeros(1, np.int64)]
    raw_bytes = 0
    for raw_text, raw_offsets in map(get_buffers, batches):
        text, offsets, document_offsets = pretokenise(raw_text, raw_offsets, config)
        ids = np.empty(len(offsets) - 1, np.int64)
        counter.add_strings(text, offsets, output_ids=ids)
        id_arrays.append(ids.astype(np.int32))
        offset_arrays.append(offset_arrays[-1][-1] + np.searchsorted(offsets, document_offsets[1:]))
        raw_bytes += len(raw_text)
    pretokens = PretokenCounts(*counter.to_arrays(), raw_bytes, config)
    return PretokenSequence(pretokens, np.concatenate(id_arrays), np.concatenate(offset_arrays))
