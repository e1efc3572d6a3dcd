"""Adapting a `tokenizer.json` from elsewhere to this project's token ids and entry spelling."""

import json
import re

from tokclaims.data.pretokens.alphabet import SPECIAL_TOKENS, to_byte_level
from tokclaims.tokenisers.pipelines import has_byte_level_decoder
from tokclaims.tokenisers.tokeniser_file import TokeniserFile

_END_OF_TEXT = SPECIAL_TOKENS[0]
_RESERVED_SEPARATOR = "<\0end of text>"  # an entry that no real text is encoded as
_BYTE_FALLBACK_ENTRY = re.compile("<0x([0-9A-F]{2})>")


def renumber_tokens(data: bytes) -> bytes:
    """Return the `tokenizer.json` `data` with consecutive ids, of which 0 separates documents.

    The separator is the file's own `<|endoftext|>`, or else one more entry. Other special tokens
    will not do, because they may be the unknown token or occur in text, as "<s>" does in HTML.
    The result splits text as `data` does, without padding, truncation, dropout or added tokens
    around it.

    Example: {"!": 0, "a": 5, "<|endoftext|>": 9} becomes {"<|endoftext|>": 0, "!": 1, "a": 2}.
    """
    content = json.loads(data)
    model = content["model"]
    added_tokens = content.get("added_tokens", [])
    added_entries = [token["content"] for token in added_tokens]
    if is_unigram := isinstance(model["vocab"], list):
        entries = [piece for piece, _ in model["vocab"]]
        unknown_entry = None if model.get("unk_id") is None else entries[model["unk_id"]]
    else:
        entries = sorted(model["vocab"], key=model["vocab"].get)
        unknown_entry = model.get("unk_token")
    has_separator = _END_OF_TEXT in added_entries and unknown_entry != _END_OF_TEXT
    entries = list(
        dict.fromkeys([_END_OF_TEXT if has_separator else _RESERVED_SEPARATOR, *entries])
    )
    ids = {entry: index for index, entry in enumerate(dict.fromkeys(entries + added_entries))}

    if is_unigram:
        scores = dict(model["vocab"])
        # The lowest score sets the unknown token's penalty, so a new entry takes the highest.
        max_score = max(scores.values())
        model["vocab"] = [[entry, scores.get(entry, max_score)] for entry in entries]
        model["unk_id"] = None if unknown_entry is None else ids[unknown_entry]
    else:
        model["vocab"] = {entry: ids[entry] for entry in entries}
    if model.get("dropout"):
        model["dropout"] = None
    content["added_tokens"] = [token | {"id": ids[token["content"]]} for token in added_tokens]
    content |= dict.fromkeys(["padding", "truncation", "post_processor"])
    return json.dumps(content).encode()


def list_byte_level_entries(file: TokeniserFile) -> list[str]:
    """Return the entries of `file` as a byte-level vocabulary would spell their text.

    Metaspace's "▁the" and WordPiece's "the" both become "Ġthe", and WordPiece's "##ing" "ing".
    """
    decoder = file.backend_tokenizer.decoder
    if has_byte_level_decoder(file.backend_tokenizer):
        return file.entries
    added_tokens = file.backend_tokenizer.get_added_tokens_decoder().values()
    added_entries = {token.content for token in added_tokens}

    def convert_entry(entry: str) -> str:
        if match := _BYTE_FALLBACK_ENTRY.fullmatch(entry):
            return to_byte_level(bytes.fromhex(match[1]))
        if entry in added_entries:
            return entry
        # A decoder strips the space from the first token, so another token goes first.
        text = decoder.decode(["a", entry]).removeprefix("a") if decoder else entry
        return to_byte_level(text.encode())

    return list(map(convert_entry, file.entries))
