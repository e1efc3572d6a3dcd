"""A corpus as its distinct pretokens and their counts: the input of every trainer."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import safetensors.numpy
lazy import pyarrow.compute

from tokclaims.data.documents import DocumentBatch, WeightedBatch, get_buffers, unpack_batch
from tokclaims.data.pretokens.alphabet import BYTES
from tokclaims.data.pretokens.characters import get_character_flags
from tokclaims.data.pretokens.compatibility import check_counts
from tokclaims.data.pretokens.config import DEFAULT_PRETOKENISER_CONFIG, PreTokeniserConfig
from tokclaims.data.pretokens.hash_counter import HashCounter
from tokclaims.data.pretokens.other_patterns import mark_unsplittable_chunks, split_with_backend
from tokclaims.data.pretokens.pretokeniser import pretokenise
from tokclaims.data.pretokens.segments import PADDING_BYTES
from tokclaims.engine.jit import kernel, map_in_threads
from tokclaims.errors import InputError
from tokclaims.machine import get_thread_count

BYTE_TO_TOKEN_ID = np.argsort(np.frombuffer(BYTES, np.uint8)).astype(np.uint8)
MAX_CORPUS_BYTES = 10**15  # below 2 ** 53, so that every count is exact as a float64
_MAX_COUNTER_THREADS = 8  # each has a separate hash table, and the reader cannot supply more


@dataclass(frozen=True)
class PretokenCounts:
    """Pretoken `i` is `text[offsets[i]:offsets[i + 1]]` and occurs `counts[i]` times."""

    text: np.ndarray  # uint8 [bytes + PADDING_BYTES]
    offsets: np.ndarray  # int64 [pretokens + 1]
    counts: np.ndarray  # int64 [pretokens]
    raw_bytes: int  # the size of the corpus before NFC
    pretokeniser_config: PreTokeniserConfig = DEFAULT_PRETOKENISER_CONFIG

    @classmethod
    def from_dict(cls, counts: Mapping[bytes, int]) -> PretokenCounts:
        return cls(
            np.frombuffer(bytearray(b"".join(counts) + bytes(PADDING_BYTES)), np.uint8),
            np.cumsum([0, *map(len, counts)]),
            np.array(list(counts.values()), np.int64),
            sum(len(pretoken) * count for pretoken, count in counts.items()),
        )

    @classmethod
    def gather_spans(
        cls,
        source: np.ndarray,
        starts: np.ndarray,
        lengths: np.ndarray,
        counts: np.ndarray,
        raw_bytes: int,
    ) -> PretokenCounts:
        """Build counts whose pretoken `i` is the `lengths[i]` bytes of `source` at `starts[i]`."""
        offsets = np.concatenate(([0], np.cumsum(lengths)))
        text = np.zeros(offsets[-1] + PADDING_BYTES, np.uint8)
        _copy_spans(source, starts, text, offsets)
        return cls(text, offsets, counts, raw_bytes)

    @classmethod
    def from_bytes(cls, data: bytes) -> PretokenCounts:
        arrays = safetensors.numpy.load(data)
        return cls(arrays["text"], arrays["offsets"], arrays["counts"], int(arrays["raw_bytes"]))

    def to_bytes(self) -> bytes:
        """Serialise in sorted order, so that equal counts give equal bytes.

        `pretokeniser_config` is not stored.
        """
        arrays = {
            name: np.asarray(value)
            for name, value in vars(self.to_sorted()).items()
            if name != "pretokeniser_config"
        }
        return safetensors.numpy.save(arrays)

    def as_dict(self) -> dict[bytes, int]:
        text = self.text.tobytes()
        pretokens = (text[start:stop] for start, stop in pairwise(self.offsets.tolist()))
        return dict(zip(pretokens, self.counts.tolist(), strict=True))

    def take_rows(self, rows: np.ndarray) -> PretokenCounts:
        """Return the pretokens at the indices `rows`. `raw_bytes` is unchanged."""
        subset = self.gather_spans(
            source=self.text,
            starts=self.offsets[rows],
            lengths=np.diff(self.offsets)[rows],
            counts=self.counts[rows],
            raw_bytes=self.raw_bytes,
        )
        return replace(subset, pretokeniser_config=self.pretokeniser_config)

    def to_sorted(self) -> PretokenCounts:
        """Return the pretokens in lexicographic byte order."""
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.text)]
        indices = pyarrow.compute.sort_indices(
            pa.Array.from_buffers(pa.large_binary(), len(self.counts), buffers)
        )
        return self.take_rows(np.frombuffer(indices.buffers()[1], np.int64, len(indices)))

    def get_special_token_counts(self) -> dict[str, int]:
        return {token: int(self.counts[row]) for row, token in self.find_special_rows().items()}

    def drop_special_tokens(self) -> PretokenCounts:
        """Return the counts without special tokens, which trainers must never split."""
        rows = list(self.find_special_rows())
        return self.take_rows(np.delete(np.arange(len(self.counts)), rows)) if rows else self

    def find_special_rows(self) -> dict[int, str]:
        """Return the special tokens that occur, keyed by row index."""
        tokens = {token.encode(): token for token in self.pretokeniser_config.special_tokens}
        rows = np.flatnonzero(np.isin(self.text[self.offsets[:-1]], [token[0] for token in tokens]))
        texts = {
            row: self.text[self.offsets[row] : self.offsets[row + 1]].tobytes()
            for row in rows.tolist()
        }
        return {row: tokens[text] for row, text in texts.items() if text in tokens}


def count_pretokens(
    batches: Iterable[DocumentBatch], config: PreTokeniserConfig = DEFAULT_PRETOKENISER_CONFIG
) -> PretokenCounts:
    """Count the pretokens of `batches` in one multithreaded, streaming pass.

    Raise `InputError` for a count table that is incompatible with `config`, or if the weighted size
    exceeds `MAX_CORPUS_BYTES`.
    """
    stream = check_counts(batches, config)
    read_lock = threading.Lock()
    stop_event = threading.Event()
    in_chunks = config.has_named_pattern and not config.has_gpt2_pattern
    get_character_flags()  # fill the cache once, before the threads start

    def count_batches(_: int) -> tuple[HashCounter, HashCounter, int]:
        counter = HashCounter()
        raw_bytes = 0
        # A count table's rows are final: without their context, a pattern may split them again.
        table_counter = HashCounter() if in_chunks else counter
        while not stop_event.is_set():
            with read_lock:
                batch = next(stream, None)
            if batch is None:
                break
            if isinstance(batch, WeightedBatch) and batch.table_info:
                raw_bytes += _add_pretokens(table_counter, batch)
            else:
                raw_bytes += _add_documents(counter, batch, config, in_chunks=in_chunks)
            if raw_bytes > MAX_CORPUS_BYTES:
                raise InputError(
                    f"The weighted corpus has at least {raw_bytes:,} bytes, over the limit of "
                    f"{MAX_CORPUS_BYTES:.0e}. Its counts are too large. Divide them by a constant."
                )
        return counter, table_counter, raw_bytes

    thread_count = min(get_thread_count(), _MAX_COUNTER_THREADS)
    results = map_in_threads(count_batches, range(thread_count), on_exit=stop_event.set)
    counters, table_counters, byte_counts = zip(*results, strict=True)
    pretokens = _merge_counters(counters, sum(byte_counts), config)
    if not in_chunks:
        return pretokens
    return _merge_counters([*table_counters, _split_chunks(pretokens)], pretokens.raw_bytes, config)


def _merge_counters(
    counters: Sequence[HashCounter], raw_bytes: int, config: PreTokeniserConfig
) -> PretokenCounts:
    """Add the other `counters` to the last one, in place, and return its contents."""
    *others, total = counters
    pretokens = merge_counts(
        (PretokenCounts(*counter.to_arrays(), 0) for counter in others), total, raw_bytes
    )
    return replace(pretokens, pretokeniser_config=config)


def _add_pretokens(counter: HashCounter, batch: WeightedBatch) -> int:
    """Add each row of `batch` as one pretoken, and return the weighted size in bytes."""
    text, offsets = get_buffers(batch.documents)
    counter.add_strings(np.pad(text, (0, PADDING_BYTES)), offsets, batch.counts)
    return int(np.diff(offsets) @ batch.counts.astype(float))


def _split_chunks(chunks: PretokenCounts) -> HashCounter:
    """Split each distinct chunk by the configured pattern, and count the resulting pretokens."""
    is_unsplittable = mark_unsplittable_chunks(chunks.text, chunks.offsets)
    is_unsplittable[list(chunks.find_special_rows())] = True
    offsets = split_with_backend(
        chunks.text, chunks.offsets, is_unsplittable, pattern=chunks.pretokeniser_config.pattern
    )
    counts = np.repeat(chunks.counts, np.diff(np.searchsorted(offsets, chunks.offsets)))
    counter = HashCounter()
    counter.add_strings(chunks.text, offsets.astype(np.int64), counts)
    return counter


def _add_documents(
    counter: HashCounter, batch: DocumentBatch, config: PreTokeniserConfig, in_chunks: bool
) -> int:
    """Pre-tokenise `batch` into `counter`, and return its weighted size in bytes."""
    documents, weights = unpack_batch(batch)
    raw_text, raw_offsets = get_buffers(documents)
    text, offsets, document_offsets = pretokenise(
        raw_text, raw_offsets, config, in_chunks=in_chunks
    )
    if weights is None:
        counter.add_strings(text, offsets)
        return len(raw_text)
    pretokens_per_document = np.diff(np.searchsorted(offsets, document_offsets))
    counter.add_strings(text, offsets, np.repeat(weights, pretokens_per_document))
    return int(np.diff(raw_offsets) @ weights.astype(float))


def merge_counts(
    parts: Iterable[PretokenCounts], total: HashCounter | None = None, raw_bytes: int = 0
) -> PretokenCounts:
    """Sum `parts`. If given, `total` is updated in place, and `raw_bytes` is its corpus size."""
    total = total or HashCounter()
    for part in parts:
        total.add_strings(part.text, part.offsets, part.counts)
        raw_bytes += part.raw_bytes
    return PretokenCounts(*total.to_arrays(), raw_bytes)


@kernel
def _copy_spans(
    source: np.ndarray, starts: np.ndarray, text: np.ndarray, offsets: np.ndarray
) -> None:
    """Copy the span of `source` at each of `starts` into `text`, between consecutive `offsets`.

    `source` and `text` are uint8 [bytes], `starts` is [spans] and `offsets` is [spans + 1].

    Example: source b"abcde", starts [3, 0] and offsets [0, 2, 3] write b"dea".
    """
    for row in range(len(starts)):
        for index in range(offsets[row + 1] - offsets[row]):
            text[offsets[row] + index] = source[starts[row] + index]
