"""`tokclaims segment`."""

from collections.abc import Sequence

from tokclaims.api.loading import load_tokenisers
from tokclaims.data.pretokens.alphabet import BYTE_LEVEL_CHARACTERS, format_token
from tokclaims.formatting import format_table
from tokclaims.tokenisers.pipelines import has_byte_level_decoder
from tokclaims.tokenisers.tokeniser_file import TokeniserFile


def run_segment_command(tokenisers: Sequence[str], text: str, fetch: bool) -> str:
    rows = []
    for tokeniser in load_tokenisers(tokenisers, fetch):
        tokens = _tokenise_for_display(tokeniser.file, text)
        rows.append([tokeniser.label, len(tokens), "│".join(["", *tokens, ""])])
    return format_table(["tokeniser", "tokens", "split"], rows)


def _tokenise_for_display(file: TokeniserFile, text: str) -> list[str]:
    """Return the tokens of `text`, with byte-level tokens decoded to readable characters."""
    tokens = file.tokenise_text(text)
    backend = file.backend_tokenizer
    if not has_byte_level_decoder(backend):
        return tokens
    added_tokens = {token.content for token in backend.get_added_tokens_decoder().values()}
    alphabet = set(BYTE_LEVEL_CHARACTERS)
    return [
        format_token(token) if token not in added_tokens and set(token) <= alphabet else token
        for token in tokens
    ]
