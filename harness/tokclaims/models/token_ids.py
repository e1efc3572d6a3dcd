"""The token ids of a list of texts, and their layout in the store."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_HEADER_DTYPE = np.dtype("<i8")


@dataclass(frozen=True)
class TokenIds:
    """Indexing gives the int32 ids of one text."""

    ids: np.ndarray  # [tokens]
    offsets: np.ndarray  # [texts + 1], into `ids`
    raw_bytes: np.ndarray  # [texts], the UTF-8 size of each
    vocab_size: int

    @classmethod
    def from_buffer(cls, buffer: bytes | np.ndarray) -> TokenIds:
        """Wrap the result of `to_bytes` without copying. Bytes after its end are ignored."""
        text_count, vocab_size = np.frombuffer(buffer, _HEADER_DTYPE, 2).tolist()
        header = np.frombuffer(buffer, _HEADER_DTYPE, 2 * text_count + 3)
        offsets = header[2 : text_count + 3]
        return cls(
            ids=np.frombuffer(buffer, _get_id_dtype(vocab_size), offsets[-1], header.nbytes),
            offsets=offsets,
            raw_bytes=header[text_count + 3 :],
            vocab_size=vocab_size,
        )

    def to_bytes(self) -> bytes:
        header = np.concatenate([[len(self), self.vocab_size], self.offsets, self.raw_bytes])
        ids = self.ids.astype(_get_id_dtype(self.vocab_size))
        return header.astype(_HEADER_DTYPE).tobytes() + ids.tobytes()

    def __len__(self) -> int:
        return len(self.raw_bytes)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.ids[self.offsets[index] : self.offsets[index + 1]].astype(np.int32)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))


def _get_id_dtype(vocab_size: int) -> str:
    return "<u2" if vocab_size <= 1 << 16 else "<u4"
