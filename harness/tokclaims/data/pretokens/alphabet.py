"""The base vocabulary, and the byte-level encoding of tokens in `tokenizer.json`."""

import codecs

SPECIAL_TOKENS = ("<|endoftext|>", "<|padding|>")

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_UNPRINTABLE = [byte for byte in range(256) if byte not in _PRINTABLE]

#: The 256 bytes in the order of their ByteLevel characters, and those characters.
BYTES = bytes(_PRINTABLE + _UNPRINTABLE)
BYTE_LEVEL_CHARACTERS = "".join(map(chr, _PRINTABLE + [256 + n for n in range(len(_UNPRINTABLE))]))
SMALLEST_VOCABULARY = len(SPECIAL_TOKENS) + len(BYTES)

_BYTE_TO_CHARACTER = "".join(BYTE_LEVEL_CHARACTERS[BYTES.index(byte)] for byte in range(256))
_CHARACTER_TO_BYTE = dict(zip(BYTE_LEVEL_CHARACTERS, BYTES, strict=True))


def to_byte_level(data: bytes) -> str:
    """Encode `data` as ByteLevel characters: b" a" becomes "Ġa"."""
    return codecs.charmap_decode(data, "strict", _BYTE_TO_CHARACTER)[0]


def from_byte_level(token: str) -> bytes:
    return bytes(_CHARACTER_TO_BYTE[character] for character in token)


def format_token(token: str) -> str:
    """Decode a byte-level `token` for display. Invalid UTF-8 is escaped, as in "\\xe4"."""
    return from_byte_level(token).decode(errors="backslashreplace")
