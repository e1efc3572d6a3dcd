"""Pre-tokeniser configuration: the special tokens, the split pattern and normalisation."""

import re
from collections.abc import Iterable
from typing import NamedTuple

lazy from tokenizers import Regex

from tokclaims.data.pretokens.alphabet import BYTE_LEVEL_CHARACTERS, BYTES, SPECIAL_TOKENS
from tokclaims.errors import InputError

_CONTRACTION = "'s|'t|'re|'ve|'m|'ll|'d"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_WHITESPACE = r"\s+(?!\S)|\s+"

#: OpenAI's patterns, written so that they match identically in `tokenizers` and `tiktoken`.
PATTERNS = {
    "gpt2": _CONTRACTION + r"| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|" + _WHITESPACE,
    "gpt4": f"(?i:{_CONTRACTION})|{_PREFIX}"
    + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|"
    + _WHITESPACE,
    "o200k": f"{_PREFIX}{_UPPER}*{_LOWER}+(?i:{_CONTRACTION})?|"
    + f"{_PREFIX}{_UPPER}+{_LOWER}*(?i:{_CONTRACTION})?|"
    + r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|"
    + _WHITESPACE,
}


class PreTokeniserConfig(NamedTuple):
    pattern: str = PATTERNS["gpt2"]
    special_tokens: tuple[str, ...] = SPECIAL_TOKENS  # in the order of their ids
    nfc: bool = True

    @property
    def has_gpt2_pattern(self) -> bool:
        return self.pattern == PATTERNS["gpt2"]

    @property
    def has_named_pattern(self) -> bool:
        return self.pattern in PATTERNS.values()

    @property
    def covering_pattern(self) -> str:
        """`pattern`, extended to match the text between its matches, which tiktoken would drop."""
        if self.has_named_pattern:
            return self.pattern
        # In a group of their own, tiktoken would factor out a prefix that the alternatives share.
        return rf"{self.pattern}|(?:(?!{self.pattern})[\s\S])+"

    @property
    def min_vocab_size(self) -> int:
        return len(self.special_tokens) + len(BYTES)


DEFAULT_PRETOKENISER_CONFIG = PreTokeniserConfig()


def build_pretokeniser_config(pattern: str, special_tokens: Iterable[str]) -> PreTokeniserConfig:
    """Validate a user's options, or raise `InputError`.

    `pattern` is a key of `PATTERNS` or a regular expression. `special_tokens` are appended to the
    built-in `SPECIAL_TOKENS`.
    """
    if isinstance(special_tokens, str):
        raise InputError(f"Give a list of special tokens, such as [{special_tokens!r}].")
    tokens = tuple(dict.fromkeys([*SPECIAL_TOKENS, *special_tokens]))
    for token in tokens:
        _check_special_token(token)
    return PreTokeniserConfig(PATTERNS.get(pattern.lower()) or _validate_pattern(pattern), tokens)


def _validate_pattern(pattern: str) -> str:
    choices = f"Give {', '.join(PATTERNS)}, or a regular expression that matches one pretoken."
    if re.fullmatch(r"[\w-]*", pattern):
        raise InputError(f"No pattern is called {pattern!r}. {choices}")
    try:
        Regex(pattern)
    except Exception as error:  # the library raises no more specific type
        raise InputError(f"`tokenizers` cannot read this pattern ({error}). {choices}") from None
    return pattern


def _check_special_token(token: str) -> None:
    if not isinstance(token, str) or re.search("[\ud800-\udfff]", token):
        raise InputError(f"The special token {token!a} is not UTF-8 text.")
    # A tokenizer.json encodes bytes as these characters, so the token would be ambiguous.
    if set(token) <= set(BYTE_LEVEL_CHARACTERS) and not (token.isascii() and len(token) > 1):
        raise InputError(
            f"The special token {token!r} would be taken for ordinary bytes. Give two or more "
            "ASCII characters, such as <|user|>."
        )
