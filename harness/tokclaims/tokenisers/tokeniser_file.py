"""A read-only wrapper around any `tokenizer.json`."""

import json
from functools import cached_property
from typing import Any

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from tokclaims.data.pretokens.alphabet import BYTE_LEVEL_CHARACTERS, to_byte_level
from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.errors import InputError
from tokclaims.tokenisers.pipelines import detect_pretokeniser_config


class TokeniserFile:
    def __init__(self, data: bytes, name: str, config: PreTokeniserConfig | None = None) -> None:
        """Parse `data`, or raise `InputError` that cites `name`. A `config` overrides detection."""
        self.name = name
        self._pretokeniser_config = config
        try:
            backend = Tokenizer.from_str(data.decode("utf-8-sig"))
        except KeyboardInterrupt, MemoryError:
            raise
        except BaseException as error:  # the library raises plain exceptions, and panics
            raise InputError(
                f"{name}: not a tokenizer.json that `tokenizers` can read ({error}). Give the "
                "UTF-8 file that `tokclaims train` or `Tokenizer.save` writes."
            ) from None
        # Token counts must cover exactly the text, and be deterministic.
        backend.no_truncation()
        backend.no_padding()
        if getattr(backend.model, "dropout", None):
            backend.model.dropout = None
        # A byte-level file without a decoder is still lossless, so it must pass round-trip checks.
        if not backend.decoder and "ByteLevel" in repr(backend.pre_tokenizer):
            backend.decoder = decoders.ByteLevel()
        self.backend_tokenizer = backend

    @cached_property
    def token_to_id(self) -> dict[str, int]:
        return self.backend_tokenizer.get_vocab()

    @cached_property
    def entries(self) -> list[str]:
        """The vocabulary as stored, special tokens included, by id."""
        return sorted(self.token_to_id, key=self.token_to_id.__getitem__)

    @cached_property
    def merges(self) -> list[list[str]]:
        return list(self._model.get("merges", []))

    @cached_property
    def merge_id_table(self) -> np.ndarray | None:
        """The (left, right, result) ids of each merge; None unless this is basic byte-level BPE."""
        if not isinstance(self.backend_tokenizer.model, models.BPE):
            return None
        ids = self._model["vocab"]
        unsupported_options = ("continuing_subword_prefix", "end_of_word_suffix", "ignore_merges")
        replaces_unknown_bytes = (
            self._model["unk_token"] is not None or self._model["byte_fallback"]
        )
        if (
            any(self._model[option] for option in unsupported_options)
            or not isinstance(self.backend_tokenizer.decoder, decoders.ByteLevel)
            or (replaces_unknown_bytes and not ids.keys() >= set(BYTE_LEVEL_CHARACTERS))
            or not self.token_to_id.items() >= ids.items()
            or len(set(self.token_to_id.values())) < len(self.token_to_id)
        ):
            return None
        flat_ids = [ids[t] for left, right in self.merges for t in (left, right, left + right)]
        return np.array(flat_ids, np.int64).reshape(-1, 3)

    @cached_property
    def byte_ids(self) -> np.ndarray:
        """The id of each byte's entry in a byte-level BPE model, or -1 if it has none."""
        ids = self._model["vocab"]
        return np.array([ids.get(character, -1) for character in to_byte_level(bytes(range(256)))])

    @cached_property
    def _model(self) -> dict[str, Any]:
        return json.loads(self.backend_tokenizer.model.__getstate__())

    @cached_property
    def pretokeniser_config(self) -> PreTokeniserConfig | None:
        return self._pretokeniser_config or detect_pretokeniser_config(self.backend_tokenizer)

    @property
    def has_gpt2_pattern(self) -> bool:
        """Whether it splits by GPT-2's pattern, even if `pretokeniser_config` is None."""
        pre_tokenizer = self.backend_tokenizer.pre_tokenizer
        is_byte_level = isinstance(pre_tokenizer, pre_tokenizers.ByteLevel)
        return is_byte_level and pre_tokenizer.use_regex and not pre_tokenizer.add_prefix_space

    def tokenise_text(self, text: str) -> list[str]:
        try:
            ids = self.backend_tokenizer.encode(text, add_special_tokens=False).ids
        except Exception as error:  # the library raises no more specific type
            raise InputError(f"{self.name}: cannot encode {text!r:.80} ({error}).") from None
        return [self.backend_tokenizer.id_to_token(token_id) or "" for token_id in ids]
