"""One scorer for every model: sliding windows over documents, and minimal pairs."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import torch

from tokclaims.errors import InputError
from tokclaims.models.allocator import retain_freed_memory
from tokclaims.models.batches import collate_batch
from tokclaims.models.networks import LanguageModel
from tokclaims.models.scoring_settings import Scoring
from tokclaims.models.token_ids import TokenIds

PairConvention = Literal["authors", "mean", "ours"]


class _Window(NamedTuple):
    sequence_index: int
    ids: np.ndarray
    skip: int  # number of leading predictions that an earlier window scored
    offset: int  # index, in the sequence's predictions, of the first that this window scores


def score_documents(
    model: LanguageModel,
    documents: TokenIds,
    scoring: Scoring,
    starts: Sequence[int] | None = None,
) -> np.ndarray:
    """Return the negative log-likelihood of each of `documents` in nats, scored independently.

    With `starts`, `documents` are passages: those from one start index to the next are scored as
    one text, and each passage gets the loss of its own tokens.
    """
    if model.context_length and scoring.window - 1 > model.context_length:
        raise InputError(
            f"A scoring window of {scoring.window} exceeds the model's context "
            f"of {model.context_length}."
        )
    _check_vocab_size(model, documents)
    sequences = list(documents)
    # For each token of each sequence, the index of the document that its loss is added to.
    labels = [np.full(len(ids), index, np.int32) for index, ids in enumerate(sequences)]
    if starts is not None:
        sequences = [np.concatenate(sequences[start:end]) for start, end in pairwise(starts)]
        labels = [np.concatenate(labels[start:end]) for start, end in pairwise(starts)]
    if scoring.convention == "ours":
        sequences = _prepend_end_of_text(model, sequences)
    else:
        labels = [token_labels[1:] for token_labels in labels]
    model = model.to_precision(scoring.precision)
    totals = np.zeros(len(documents))
    for window, nats in _iter_window_nlls(model, sequences, scoring.window, scoring.stride):
        token_labels = labels[window.sequence_index]
        np.add.at(totals, token_labels[window.offset : window.offset + len(nats)], nats)
    return totals


def score_pairs(model: LanguageModel, pairs: TokenIds) -> dict[PairConvention, np.ndarray]:
    """Return, by convention, whether each good sentence is strictly likelier than its bad one.

    `pairs` holds all the good sentences, followed by the bad ones in the same order.

    "authors" sums over all tokens but the first, "mean" averages over the same tokens, and "ours"
    sums over all of them, after an end-of-text token.
    """
    _check_vocab_size(model, pairs)
    # Equal sentences are scored once, so rounding that depends on the batch cannot break their tie.
    encoded = [tuple(ids.tolist()) for ids in pairs]
    indices = {ids: index for index, ids in enumerate(dict.fromkeys(encoded))}
    good_indices, bad_indices = np.array([indices[ids] for ids in encoded], np.int64).reshape(2, -1)
    sentences = [np.array(ids, dtype=np.int32) for ids in indices]
    window = 1 + (model.context_length or max(map(len, sentences), default=0) + 1)
    stride = window // 2
    unprefixed_nlls = _compute_sequence_nlls(model, sentences, window, stride)
    nlls: dict[PairConvention, np.ndarray] = {
        "authors": unprefixed_nlls,
        "mean": unprefixed_nlls / [max(1, len(ids) - 1) for ids in sentences],
        "ours": _compute_sequence_nlls(
            model, _prepend_end_of_text(model, sentences), window, stride
        ),
    }
    return {convention: nll[good_indices] < nll[bad_indices] for convention, nll in nlls.items()}


def _check_vocab_size(model: LanguageModel, texts: TokenIds) -> None:
    if texts.vocab_size > model.vocab_size:
        raise InputError(
            f"The tokeniser has {texts.vocab_size} tokens, "
            f"but the model has only {model.vocab_size}."
        )


def _prepend_end_of_text(model: LanguageModel, sequences: list[np.ndarray]) -> list[np.ndarray]:
    return [np.insert(ids, 0, model.end_of_text_id) for ids in sequences]


def _iter_windows(sequences: list[np.ndarray], size: int, stride: int) -> Iterator[_Window]:
    """Yield windows that predict each token but a sequence's first, exactly once.

    For six tokens, `size` 4 and `stride` 2, with x marking the tokens that a window scores:

        token      0 1 2 3 4 5
        window 0   . x x x
        window 1       . . x x
    """
    stride = min(stride, size - 1)  # a window cannot predict its own first token
    for index, ids in enumerate(sequences):
        start = 0
        first_unscored = 1
        while first_unscored < len(ids):
            yield _Window(
                sequence_index=index,
                ids=ids[start : start + size],
                skip=first_unscored - start - 1,
                offset=first_unscored - 1,
            )
            first_unscored = start + size
            start += stride


def _compute_sequence_nlls(
    model: LanguageModel, sequences: list[np.ndarray], size: int, stride: int
) -> np.ndarray:
    totals = np.zeros(len(sequences))
    for window, nats in _iter_window_nlls(model, sequences, size, stride):
        totals[window.sequence_index] += nats.sum()
    return totals


@torch.inference_mode()
def _iter_window_nlls(
    model: LanguageModel, sequences: list[np.ndarray], size: int, stride: int
) -> Iterator[tuple[_Window, np.ndarray]]:
    """Yield each window with the negative log-likelihoods of the tokens that it scores."""
    retain_freed_memory()
    # Longest first, so that a batch holds windows of nearly one length and little padding.
    windows = sorted(_iter_windows(sequences, size, stride), key=lambda window: -len(window.ids))
    device = model.device
    batch_token_count = model.cpu_batch_token_count if device.type == "cpu" else 32_768
    start = 0
    while start < len(windows):
        row_count = max(1, batch_token_count // (len(windows[start].ids) - 1))
        rows = windows[start : start + row_count]
        batch = collate_batch([row.ids for row in rows], [row.skip for row in rows], device)
        nats = model.compute_token_nll(batch).cpu().double().numpy()
        if not np.isfinite(nats).all():
            raise FloatingPointError("The model gave a probability that is not a positive number.")
        ends = np.cumsum([len(row.ids) - 1 - row.skip for row in rows])
        yield from zip(rows, np.split(nats, ends[:-1]), strict=True)
        start += len(rows)
