"""Encoding a text once for each tokeniser. Every model and seed reads the stored ids."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokclaims.data.chunks import split_into_chunks
from tokclaims.data.documents import iter_document_batches, iter_document_bytes
from tokclaims.data.sources.benchmarks import MinimalPairs
from tokclaims.data.text import Text
from tokclaims.engine.artifacts import Artifact
from tokclaims.metrics.roundtrip import RoundTripChecker
from tokclaims.models.token_ids import TokenIds
from tokclaims.study.jobs.model_results import EvaluationIds
from tokclaims.tokenisers.tokeniser_file import TokeniserFile
from tokclaims.tokenisers.trained import TrainedTokeniser
lazy from tokclaims.metrics.encoding import TextEncoder
lazy from tokclaims.metrics.resampling_units import ResamplingUnits


def encode_training_text(
    tokeniser: Artifact[TrainedTokeniser], shard: Text, chunk_bytes: int | None
) -> bytes:
    """Return the `TokenIds` of the documents of `shard`, or of their chunks of `chunk_bytes`."""
    texts = list(filter(None, iter_document_bytes(shard.iter_batches())))
    if chunk_bytes:
        texts = [chunk for text in texts for chunk in split_into_chunks(text, chunk_bytes)]
    return encode_texts(_load_file(tokeniser), texts).to_bytes()


def encode_evaluation_text(
    tokeniser: Artifact[TrainedTokeniser], text: Text, byte_count: int, slice_count: int | None
) -> EvaluationIds:
    """Encode `text`, or `slice_count` slices of it that total `byte_count` bytes."""
    documents = (
        _sample_slices(text, byte_count, slice_count) if slice_count else text.iter_documents()
    )
    units = ResamplingUnits([document.encode() for document in documents if document])
    ids, lossy_indices = encode_units(_load_file(tokeniser), units)
    return EvaluationIds(
        data=ids.to_bytes(),
        document_offsets=units.document_offsets.tolist(),
        unit_ids=units.unit_ids.tolist(),
        unit_bytes=units.raw_bytes.tolist(),
        in_passages=units.in_passages,
        lossy_indices=lossy_indices,
    )


def encode_minimal_pairs(
    tokeniser: Artifact[TrainedTokeniser], stored_pairs: Artifact[MinimalPairs]
) -> bytes:
    """Return the `TokenIds` of all the good sentences, followed by all the bad ones."""
    pairs = stored_pairs.load_result()
    sentences = [sentence.encode() for sentence in (*pairs.good, *pairs.bad)]
    return encode_texts(_load_file(tokeniser), sentences).to_bytes()


def encode_units(file: TokeniserFile, units: ResamplingUnits) -> tuple[TokenIds, list[int]]:
    """Return the ids of the segments of `units`, and the units that `file` does not round-trip.

    Passages end where GPT-2's pattern splits. Another pipeline may encode a passage differently on
    its own, as when Metaspace prefixes a space, so it encodes whole documents.
    """
    config = file.pretokeniser_config
    if not units.in_passages or (config and config.has_gpt2_pattern):
        return encode_texts(file, units.segments), units.list_lossy_units(file)
    passages = [
        passage
        for start, stop in pairwise(units.document_offsets)
        for passage in _encode_passages(file, list(map(bytes.decode, units.segments[start:stop])))
    ]
    ids = TokenIds(
        ids=np.concatenate([passage.ids for passage in passages]),
        offsets=np.cumsum([0, *(len(passage.ids) for passage in passages)]),
        raw_bytes=np.array(list(map(len, units.segments)), np.int64),
        vocab_size=max(file.token_to_id.values()) + 1,
    )
    lossy_counts = units.sum_by_unit([passage.is_lossy for passage in passages])
    return ids, np.flatnonzero(lossy_counts).tolist()


class _EncodedPassage(NamedTuple):
    ids: np.ndarray  # int32 [tokens]
    is_lossy: bool


def _encode_passages(file: TokeniserFile, passages: list[str]) -> Iterator[_EncodedPassage]:
    """Encode the document that `passages` form. A token belongs to the passage where it starts."""
    document = "".join(passages)
    encoding = file.backend_tokenizer.encode(document, add_special_tokens=False)
    ids = encoding.ids
    passage_starts = np.cumsum([0, *map(len, passages[:-1])])
    token_starts = [start for start, _ in encoding.offsets]
    bounds = [*np.searchsorted(token_starts, passage_starts).tolist(), len(ids)]
    checker = RoundTripChecker(file.backend_tokenizer)
    (is_lossless,) = checker.check_round_trips([ids], [document])
    for passage, (start, stop) in zip(passages, pairwise(bounds), strict=True):
        # A decoder may strip a leading space, so the passage is decoded after the previous token.
        context = ids[max(start - 1, 0) : start]
        expected = file.backend_tokenizer.decode(context, skip_special_tokens=False) + passage
        yield _EncodedPassage(
            ids=np.array(ids[start:stop], np.int32),
            is_lossy=not (
                is_lossless or checker.check_round_trips([context + ids[start:stop]], [expected])[0]
            ),
        )


def encode_texts(file: TokeniserFile, texts: Sequence[bytes]) -> TokenIds:
    """Encode each of the UTF-8 `texts` separately, adding no special tokens."""
    ids = np.zeros(0, np.int32)
    offsets = np.zeros(1, np.int64)
    if texts:
        ids, offsets, _ = TextEncoder(lambda: iter_document_batches(texts)).encode_with(file)
    return TokenIds(
        ids=ids,
        offsets=offsets,
        raw_bytes=np.array([len(text) for text in texts], np.int64),
        vocab_size=max(file.token_to_id.values()) + 1,
    )


def _load_file(tokeniser: Artifact[TrainedTokeniser]) -> TokeniserFile:
    return TokeniserFile(tokeniser.load_result().data, "a tokeniser of the study")


def _sample_slices(text: Text, byte_count: int, slice_count: int) -> list[str]:
    """Return evenly spaced slices of `text` that total `byte_count`, minus split characters."""
    data = "\n".join(text.iter_documents()).encode()
    stride = len(data) // slice_count
    length = min(stride, byte_count // slice_count)
    starts = (index * stride for index in range(slice_count))
    return [data[start : start + length].decode(errors="ignore") for start in starts]
