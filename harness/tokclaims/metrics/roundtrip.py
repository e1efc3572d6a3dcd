"""Detecting text that encoding loses. A tokeniser that drops text would appear to compress it."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import batched, compress

import numpy as np
from tokenizers import Encoding, Tokenizer, normalizers

from tokclaims.data.pretokens.alphabet import BYTE_LEVEL_CHARACTERS
from tokclaims.tokenisers.tokeniser_file import TokeniserFile

MAX_LOST_PERCENT = 1  # a tokeniser that loses more of a text's bytes is not scored
TEXT_BATCH_SIZE = 256  # texts per call to the library

_normalise_nfc = normalizers.NFC().normalize_str


@dataclass
class RoundTripErrors:
    is_lossless: bool = True  # whether decoding restores all of the text, up to NFC
    lost_characters: Counter[str] = field(default_factory=Counter)  # dropped or unknown

    def compute_lost_percent(self, raw_bytes: int) -> float:
        lost_bytes = sum(
            len(character.encode()) * count for character, count in self.lost_characters.items()
        )
        return min(100.0, 100 * lost_bytes / raw_bytes)

    def __str__(self) -> str:
        descriptions = [
            f"{character!r} ({count:,} times)"
            for character, count in self.lost_characters.most_common(20)
        ]
        return ", ".join(descriptions) + (
            " and others" if len(self.lost_characters) > len(descriptions) else ""
        )


class RoundTripChecker:
    """Checks that encodings decode to their text, and accumulates the losses in `errors`."""

    def __init__(self, tokeniser: Tokenizer) -> None:
        self.errors = RoundTripErrors()
        self._tokeniser = tokeniser
        self._get_probe = cache(lambda: _copy_with_unknown_token(tokeniser))

    def check_round_trips(self, ids: Sequence[list[int]], texts: Sequence[str]) -> list[bool]:
        """Return whether each sequence in `ids` decodes to its entry of `texts`, up to NFC."""
        decoded = self._tokeniser.decode_batch(ids, skip_special_tokens=False)
        return [
            actual == expected or _normalise_nfc(actual) == _normalise_nfc(expected)
            for actual, expected in zip(decoded, texts, strict=True)
        ]

    def record_altered_texts(self, texts: Sequence[str], weight: int = 1) -> None:
        """Count the characters lost from `texts`, which failed the round trip, `weight` times."""
        if not texts:
            return
        self.errors.is_lossless = False
        probe, unknown_id = self._get_probe()
        texts = list(map(_normalise_nfc, texts))
        encodings = probe.encode_batch(texts, add_special_tokens=False)
        for text, encoding in zip(texts, encodings, strict=True):
            lost = _count_lost_characters(
                text, encoding, unknown_id, unknown_token=probe.id_to_token(unknown_id)
            )
            self.errors.lost_characters.update(
                {character: count * weight for character, count in lost.items()}
            )


def find_lossy_texts(file: TokeniserFile, texts: Sequence[bytes]) -> np.ndarray:
    """Return a mask of the UTF-8 `texts` that encoding and decoding changes, other than by NFC."""
    has_all_bytes = file.token_to_id.keys() >= set(BYTE_LEVEL_CHARACTERS)
    if file.pretokeniser_config and has_all_bytes:  # a complete byte-level pipeline is lossless
        return np.zeros(len(texts), bool)
    is_lossy = np.ones(len(texts), bool)  # for the texts that the library must check
    if file.pretokeniser_config and file.merge_id_table is not None:  # it loses only absent bytes
        absent_bytes = bytes(np.flatnonzero(file.byte_ids < 0).tolist())
        is_lossy[:] = [_contains_any_byte(text, absent_bytes) for text in texts]
    checker = RoundTripChecker(file.backend_tokenizer)
    round_trips: list[bool] = []
    candidates = map(bytes.decode, compress(texts, is_lossy))
    for batch in batched(candidates, TEXT_BATCH_SIZE, strict=False):
        encodings = file.backend_tokenizer.encode_batch_fast(batch, add_special_tokens=False)
        round_trips += checker.check_round_trips([encoding.ids for encoding in encodings], batch)
    is_lossy[np.flatnonzero(is_lossy)] = ~np.array(round_trips, bool)
    return is_lossy


def _contains_any_byte(text: bytes, values: bytes) -> bool:
    """Return whether `text` has a byte of `values`, either before or after NFC."""
    if not text.isascii():
        text += _normalise_nfc(text.decode()).encode()
    return len(text.translate(None, values)) < len(text)


def _count_lost_characters(
    text: str, encoding: Encoding, unknown_id: int, unknown_token: str | None
) -> Counter[str]:
    """Count the characters of `text` that are covered by the unknown token or by no token.

    Uncovered whitespace is not counted: many pipelines discard it by design, and no word is lost.
    """
    ids = np.array(encoding.ids)
    spans = np.array(encoding.offsets, np.int64).reshape(-1, 2)
    starts, stops = (np.bincount(bounds, minlength=len(text) + 1) for bounds in spans.T)
    uncovered = np.flatnonzero(np.cumsum(starts - stops)[:-1] == 0).tolist()
    lost_indices = {index for index in uncovered if not text[index].isspace()}
    for start, stop in spans[ids == unknown_id].tolist():
        if text[start:stop].strip() != unknown_token:  # some corpora hold "<unk>" itself
            lost_indices.update(range(start, stop))
    return Counter(text[index] for index in sorted(lost_indices))


def _copy_with_unknown_token(tokeniser: Tokenizer) -> tuple[Tokenizer, int]:
    """Return a copy of `tokeniser` that has an unknown token, and that token's id.

    Without one, BPE silently skips out-of-vocabulary text and Unigram raises an error.
    """
    content = json.loads(tokeniser.to_str())
    model = content["model"]
    placeholder = "<\0unknown>"
    if model["type"] == "Unigram":
        if model["unk_id"] is None:
            model["unk_id"] = len(model["vocab"])
            model["vocab"].append([placeholder, 0.0])
        unknown_id = model["unk_id"]
    else:
        model["unk_token"] = model["unk_token"] or placeholder
        unused_id = max(tokeniser.get_vocab().values(), default=0) + 1
        unknown_id = model["vocab"].setdefault(model["unk_token"], unused_id)
    return Tokenizer.from_str(json.dumps(content)), unknown_id
