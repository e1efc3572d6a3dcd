"""Serialisation of vocabularies to `tokenizer.json`."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tokclaims.data.pretokens.alphabet import BYTE_LEVEL_CHARACTERS, SPECIAL_TOKENS, to_byte_level
from tokclaims.data.pretokens.config import DEFAULT_PRETOKENISER_CONFIG, PreTokeniserConfig
from tokclaims.errors import InputError
from tokclaims.tokenisers.pipelines import (
    BYTE_LEVEL,
    PipelineConfig,
    build_default_pipeline,
    build_marking_pipeline,
)
from tokclaims.tokenisers.recipes import Target

_SPECIAL_TOKEN_PENALTY = 1000.0  # in nats: enough that sampling never picks the token either
_ADDED_TOKEN_FLAGS = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}


def build_bpe_json(merges: np.ndarray) -> bytes:
    """Serialise a BPE model. `merges` has `left` and `right` token ids; 0 to 255 are bytes."""
    tokens = list(BYTE_LEVEL_CHARACTERS)
    pairs = []
    for left, right in zip(merges["left"].tolist(), merges["right"].tolist(), strict=True):
        pairs.append((tokens[left], tokens[right]))
        tokens.append(tokens[left] + tokens[right])
    vocabulary = _assign_token_ids([*SPECIAL_TOKENS, *tokens])
    return _build_tokeniser_json(
        {"type": "BPE", "dropout": None, "unk_token": None, "vocab": vocabulary, "merges": pairs}
    )


def unigram_file(pieces: Sequence[bytes], scores: np.ndarray) -> bytes:
    """Serialise a Unigram model of the built-in special tokens followed by `pieces`.

    `scores` are rounded to ten decimals, which every JSON parser reads back as the same number.
    """
    vocabulary = [(token, -1.0) for token in SPECIAL_TOKENS]
    vocabulary += zip(map(to_byte_level, pieces), scores.round(10).tolist(), strict=True)
    return _build_tokeniser_json(
        {"type": "Unigram", "unk_id": None, "vocab": vocabulary, "byte_fallback": False}
    )


def finalize_tokeniser_json(
    data: bytes, config: PreTokeniserConfig, target: Target | None = None
) -> bytes:
    """Return the `tokenizer.json` in `data` with the special tokens and pattern of `config`.

    With `target`, a Unigram model gets the marking pipeline, if the pattern has one.
    Raises `InputError` if a special token is also a learnt token.
    """
    if config == DEFAULT_PRETOKENISER_CONFIG and b'"model": {"type": "BPE"' in data[:2000]:
        return data
    model = json.loads(data)["model"]
    entries = list(model["vocab"])[len(SPECIAL_TOKENS) :]
    learnt_tokens = entries if model["type"] == "BPE" else [token for token, _ in entries]
    if duplicates := set(config.special_tokens).intersection(learnt_tokens):
        raise InputError(
            f"The special token {min(duplicates)!r} was also learnt as an ordinary token. "
            "Choose another special token."
        )
    if model["type"] == "BPE":
        model["vocab"] = _assign_token_ids([*config.special_tokens, *entries])
        return _build_tokeniser_json(model, config)
    # A special token needs an entry to have a low id, and Unigram can emit any entry. A score below
    # that of every other segmentation keeps it out of the ids when special tokens are split.
    min_score = math.floor(min(score for _, score in entries))
    special_entries = [
        (token, len(token) * min_score - _SPECIAL_TOKEN_PENALTY) for token in config.special_tokens
    ]
    model["vocab"] = special_entries + entries
    return _build_tokeniser_json(
        model, config, build_marking_pipeline(config.pattern) if target else None
    )


def _assign_token_ids(tokens: Sequence[str]) -> dict[str, int]:
    return {token: token_id for token_id, token in enumerate(tokens)}


def _build_tokeniser_json(
    model: dict[str, Any],
    config: PreTokeniserConfig = DEFAULT_PRETOKENISER_CONFIG,
    pipeline: PipelineConfig | None = None,
) -> bytes:
    content = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": token_id, "content": token, **_ADDED_TOKEN_FLAGS, "special": True}
            for token_id, token in enumerate(config.special_tokens)
        ],
        **(pipeline or build_default_pipeline(config.pattern)),
        "post_processor": None,
        "decoder": BYTE_LEVEL,
        "model": model,
    }
    return json.dumps(content, ensure_ascii=False, allow_nan=False, check_circular=False).encode()
