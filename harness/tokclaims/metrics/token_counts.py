"""Token frequencies of a tokeniser on a text, with round-trip checking."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer, pre_tokenizers

from tokclaims.data.documents import DocumentBatch, unpack_batch
from tokclaims.data.pretokens.alphabet import from_byte_level, to_byte_level
from tokclaims.errors import InputError
from tokclaims.formatting import format_cell
from tokclaims.metrics.roundtrip import TEXT_BATCH_SIZE, RoundTripChecker, RoundTripErrors
from tokclaims.tokenisers.tokeniser_file import TokeniserFile
lazy from tokclaims.data.pretokens.counts import PretokenCounts
lazy from tokclaims.metrics.bpe_encoding import apply_merges

_CHUNK_SIZE = 2_000  # the maximum number of pretokens per input to the library
# One character for each UTF-8 lead byte; those up to U+00BF supply the continuation bytes.
_CODE_POINTS = [*range(0xC0), *range(0xF0, 0x800, 0x40), 0x800, *range(0x1010, 0x10000, 0x1000)]
BYTE_COVERAGE_CHARACTERS = list(
    map(chr, [*_CODE_POINTS, 0x10000, *range(0x40000, 0x110000, 0x40000)])
)


class EncodingError(InputError):
    """One tokeniser cannot encode the text. A caller may continue with the other tokenisers."""


class TokenCounts(NamedTuple):
    counts: np.ndarray  # int64 [vocabulary size], in order of token id
    raw_bytes: int
    round_trip_errors: RoundTripErrors


class PretokenCache:
    """A text's pretoken counts and their lazily built chunks, shared between tokenisers."""

    def __init__(self, pretokens: PretokenCounts) -> None:
        self.pretokens = pretokens

    @cached_property
    def byte_level_chunks(self) -> ByteLevelChunks:
        return ByteLevelChunks(self.pretokens)


class ByteLevelChunks:
    """Ordinary pretokens as inputs for the library's models, grouped into chunks of equal count."""

    rows: np.ndarray  # the pretokens' row indices, in chunk order
    chunks: list[str]  # byte-level pretokens, each followed by a space
    texts: list[str]  # what each chunk should decode to
    weights: list[int]  # the count shared by each chunk's pretokens

    def __init__(self, pretokens: PretokenCounts) -> None:
        self.special_token_counts = pretokens.get_special_token_counts()
        self.raw_bytes = pretokens.raw_bytes
        rows = np.delete(np.arange(len(pretokens.counts)), list(pretokens.find_special_rows()))
        self.rows = rows[np.argsort(pretokens.counts[rows], kind="stable")]
        ordered = pretokens.take_rows(self.rows)
        offsets = ordered.offsets
        text = ordered.text[: offsets[-1]]
        code_points = np.frombuffer(to_byte_level(bytes(range(256))).encode("utf-16-le"), "<u2")
        joined = np.insert(code_points[text], offsets[1:], ord(" ")).tobytes().decode("utf-16-le")
        count_changes = np.flatnonzero(np.diff(ordered.counts, prepend=0, append=0))
        boundaries = np.union1d(count_changes, np.arange(0, len(ordered.counts), _CHUNK_SIZE))
        byte_offsets = offsets[boundaries]
        self.chunks = [joined[start:stop] for start, stop in pairwise(byte_offsets + boundaries)]
        self.texts = [text[start:stop].tobytes().decode() for start, stop in pairwise(byte_offsets)]
        self.weights = ordered.counts[boundaries[:-1]].tolist()


def count_tokens_in_pretokens(file: TokeniserFile, pretoken_cache: PretokenCache) -> TokenCounts:
    """Encode each distinct pretoken once. The pretokens must match `file.pretokeniser_config`."""
    if encoded := apply_merges(file, pretoken_cache.pretokens):
        return TokenCounts(
            encoded.counts[sorted(file.token_to_id.values())],
            pretoken_cache.pretokens.raw_bytes,
            encoded.round_trip_errors,
        )
    return count_tokens_with_backend(file, pretoken_cache.byte_level_chunks)


def count_tokens_with_backend(
    file: TokeniserFile,
    pretokens: ByteLevelChunks,
    on_encoded: Callable[[np.ndarray], None] = lambda ids: None,
) -> TokenCounts:
    """Encode `pretokens` with the library's model, passing each chunk's ids to `on_encoded`."""
    encoder = Tokenizer(file.backend_tokenizer.model)
    encoder.pre_tokenizer = pre_tokenizers.CharDelimiterSplit(" ")
    counts = _allocate_counts(file)
    checker = RoundTripChecker(file.backend_tokenizer)
    encoded = _encode_and_check(
        file, encoder, inputs=pretokens.chunks, texts=pretokens.texts, checker=checker
    )
    for chunk, weight, (ids, is_lossless) in zip(
        pretokens.chunks, pretokens.weights, encoded, strict=True
    ):
        id_array = np.array(ids, np.int64)
        np.add.at(counts, id_array, weight)
        on_encoded(id_array)
        if not is_lossless:
            checker.record_altered_texts(
                [from_byte_level(pretoken).decode() for pretoken in chunk.split()], weight
            )
    for token, count in pretokens.special_token_counts.items():
        counts[file.token_to_id[token]] += count
    return TokenCounts(
        counts[sorted(file.token_to_id.values())], pretokens.raw_bytes, checker.errors
    )


def count_tokens_in_documents(
    file: TokeniserFile,
    batches: Iterable[DocumentBatch],
    on_encoded: Callable[[np.ndarray], None] = lambda ids: None,
) -> TokenCounts:
    """Encode `batches` with the library, passing each document's ids to `on_encoded`.

    Unlike `count_tokens_in_pretokens`, this supports any `file`.
    """
    counts = _allocate_counts(file)
    raw_bytes = 0
    checker = RoundTripChecker(file.backend_tokenizer)
    for batch, batch_counts in map(unpack_batch, batches):
        documents = batch.to_pylist()
        altered_by_weight = defaultdict(list)
        weights = [1] * len(documents) if batch_counts is None else batch_counts.tolist()
        encoded = _encode_and_check(
            file, file.backend_tokenizer, inputs=documents, texts=documents, checker=checker
        )
        for document, weight, (ids, is_lossless) in zip(documents, weights, encoded, strict=True):
            id_array = np.array(ids, np.int64)
            np.add.at(counts, id_array, weight)
            on_encoded(id_array)
            raw_bytes += weight * len(document.encode())
            if not is_lossless:
                altered_by_weight[weight].append(document)
        for weight, texts in altered_by_weight.items():
            checker.record_altered_texts(texts, weight)
    return TokenCounts(counts[sorted(file.token_to_id.values())], raw_bytes, checker.errors)


def find_lost_characters(file: TokeniserFile) -> list[str]:
    """Return the `BYTE_COVERAGE_CHARACTERS` that `file` loses.

    NFC leaves those characters unchanged, and together they contain every byte that UTF-8 can use.
    """
    checker = RoundTripChecker(file.backend_tokenizer)
    checker.record_altered_texts(BYTE_COVERAGE_CHARACTERS)
    return list(checker.errors.lost_characters)


def _encode_and_check(
    file: TokeniserFile,
    encoder: Tokenizer,
    inputs: Sequence[str],
    texts: Sequence[str],
    checker: RoundTripChecker,
) -> Iterator[tuple[list[int], bool]]:
    """Yield the ids of each of `inputs`, and whether they decode to its entry of `texts`.

    Raise `EncodingError` if the library fails.
    """
    for start in range(0, len(inputs), TEXT_BATCH_SIZE):
        rows = slice(start, start + TEXT_BATCH_SIZE)
        try:
            encodings = encoder.encode_batch_fast(inputs[rows], add_special_tokens=False)
        except Exception as error:  # the library raises no more specific type
            checker.record_altered_texts(texts[rows])
            subject = str(checker.errors) or f"this text ({error})"
            raise EncodingError(
                f"{format_cell(file.name)}: cannot encode {subject}. "
                "Use a tokeniser that holds all 256 bytes."
            ) from None
        ids = [encoding.ids for encoding in encodings]
        yield from zip(ids, checker.check_round_trips(ids, texts[rows]), strict=True)


def _allocate_counts(file: TokeniserFile) -> np.ndarray:
    return np.zeros(max(file.token_to_id.values(), default=0) + 1, np.int64)
