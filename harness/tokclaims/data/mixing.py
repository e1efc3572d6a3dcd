"""Truncating a text, and interleaving the texts of several languages."""

import math
from collections.abc import Sequence

from tokclaims.data.text import SHARD_BYTES, Text
lazy from tokclaims.data.passages import split_into_passages

SIZE_TOLERANCE = 0.2  # the allowed relative error in the size of a subset


def take_first_bytes(text: Text, byte_count: float) -> Text:
    """Return about the first `byte_count` bytes of `text`.

    The last document is truncated at a passage boundary if it would exceed `SIZE_TOLERANCE`.
    """
    text = text.select_byte_range(0, byte_count)
    if text.size <= (1 + SIZE_TOLERANCE) * byte_count:
        return text
    last_slice = text.slices[-1]
    last_document = last_slice.load_batch()[-1].as_py().encode()
    passages = split_into_passages(last_document, SIZE_TOLERANCE * byte_count / 4)
    removed_bytes = 0
    while len(passages) > 1 and text.size - removed_bytes - len(passages[-1]) >= byte_count:
        removed_bytes += len(passages.pop())
    return Text((*text.slices[:-1], last_slice._replace(stop=last_slice.stop - removed_bytes)))


def take_first_fraction(text: Text, fraction: float) -> Text:
    return take_first_bytes(text, fraction * text.size)


def trim_to_proportions(texts: Sequence[Text], weights: Sequence[float]) -> list[Text]:
    """Return the longest prefixes of `texts` whose sizes are proportional to `weights`."""
    bytes_per_weight = min(text.size / weight for text, weight in zip(texts, weights, strict=True))
    return [
        take_first_bytes(text, bytes_per_weight * weight)
        for text, weight in zip(texts, weights, strict=True)
    ]


def build_interleaved_shards(texts: Sequence[Text]) -> tuple[Text, ...]:
    """Return model training shards that each contain an equal fraction of all the `texts`."""
    shard_count = math.ceil(sum(text.size for text in texts) / SHARD_BYTES)

    def select_part(text: Text, index: int) -> Text:
        start = text.size * index // shard_count
        return text.select_byte_range(start, text.size * (index + 1) // shard_count)

    return tuple(
        sum((select_part(text, index) for text in texts), Text()) for index in range(shard_count)
    )
