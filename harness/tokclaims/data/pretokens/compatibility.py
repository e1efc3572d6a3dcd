"""Whether pretoken counts made under one pattern and special tokens are valid under another.

Pretokens cannot be joined into text again. So the patterns must be equal, and a special token
that only one side has must not have occurred in the text.
"""

import re
import shlex
from collections.abc import Iterable, Iterator
from functools import cache

import pyarrow as pa
lazy import pyarrow.compute as pc

from tokclaims.data.count_metadata import CountTableInfo
from tokclaims.data.documents import DocumentBatch, WeightedBatch, get_buffers
from tokclaims.data.pretokens.config import (
    DEFAULT_PRETOKENISER_CONFIG,
    PATTERNS,
    PreTokeniserConfig,
)
from tokclaims.data.pretokens.pretokeniser import pretokenise
from tokclaims.errors import InputError

# ASCII punctuation, except ' and /, at which a named pattern can end a pretoken.
_PUNCTUATION = r"[!-&(-.:-@\[-`{-~]"
_UNSPLITTABLE_FRAGMENT = re.compile(rf"{_PUNCTUATION}+|(?<={_PUNCTUATION})[A-Za-z][a-z]*")


def check_counts(
    batches: Iterable[DocumentBatch], requested: PreTokeniserConfig
) -> Iterator[DocumentBatch]:
    """Yield `batches`, and raise `InputError` at pretoken counts that `requested` cannot use.

    A weighted table without metadata is treated as counts under the default configuration if each
    row is one pretoken. Raw text and weighted documents always pass.
    """
    get_checker = cache(lambda table: _TableChecker(table, requested))
    for batch in batches:
        if isinstance(batch, WeightedBatch):
            get_checker(batch.table_info).check_rows(batch.documents)
        yield batch


class _TableChecker:
    """Validates one count table against the `requested` configuration, batch by batch."""

    def __init__(self, table: CountTableInfo | None, requested: PreTokeniserConfig) -> None:
        self._table = table
        self._stored = stored = table.pretokeniser_config if table else DEFAULT_PRETOKENISER_CONFIG
        self._requested = requested
        self._dropped_tokens = set(stored.special_tokens) - set(requested.special_tokens)
        # For each added special token, those of its fragments that no row has contained yet.
        self._unseen_fragments = {
            token: _list_required_fragments(token, stored)
            for token in requested.special_tokens
            if token not in stored.special_tokens
        }

    def check_rows(self, rows: pa.Array) -> None:
        has_other_pattern = self._stored.pattern != self._requested.pattern
        if not (has_other_pattern or self._dropped_tokens or self._unseen_fragments):
            return
        if not (self._table or _are_default_pretokens(rows)):
            return
        subject = f"{self._table.path}: these counts" if self._table else "These counts"
        if has_other_pattern:
            raise InputError(
                f"{subject} were split by --pattern {_format_pattern(self._stored.pattern)}, so "
                "they cannot serve a tokeniser that splits text in another way. Use that pattern, "
                "count again with the other, or give the text itself."
            )
        for token in sorted(self._dropped_tokens):
            if token in _iter_rows_containing(rows, token):
                raise InputError(
                    f"{subject} hold the special token {token!r}, so they cannot serve a "
                    f"tokeniser without it. Use --special-token {shlex.quote(token)}, count again "
                    "without it, or give the text itself."
                )
        if tokens := self._find_split_tokens(rows):
            options = " ".join(f"--special-token {shlex.quote(token)}" for token in tokens)
            raise InputError(
                f"{subject} were made without the special token {tokens[0]!r}, and may hold its "
                f"pieces as ordinary text. Count again with {options:.300}, or give the text "
                "itself."
            )

    def _find_split_tokens(self, rows: pa.Array) -> list[str]:
        """Return the added special tokens whose fragments have all been seen, given `rows`."""
        seen_fragments = {
            fragment
            for fragment in set().union(*self._unseen_fragments.values())
            if any(
                row not in self._stored.special_tokens
                for row in _iter_rows_containing(rows, fragment)
            )
        }
        for fragments in self._unseen_fragments.values():
            fragments -= seen_fragments
        return [token for token, fragments in self._unseen_fragments.items() if not fragments]


def _list_required_fragments(token: str, stored: PreTokeniserConfig) -> set[str]:
    """Return strings that are each inside an ordinary pretoken if the text contained `token`.

    "<|im_end|>" gives {"<|", "im", "_", "end", "|>"}. The set is empty if nothing is certain.
    """
    suffixes = [token[index:] for index in range(len(token))]
    overlaps_special_token = any(
        special.startswith(suffix) or suffix.startswith(special)
        for special in stored.special_tokens
        for suffix in suffixes
    )
    if overlaps_special_token or not stored.has_named_pattern:
        return set()
    return set(_UNSPLITTABLE_FRAGMENT.findall(token))


def _iter_rows_containing(rows: pa.Array, substring: str) -> Iterator[str]:
    return (row.as_py() for row in rows.filter(pc.match_substring(rows, substring)))


def _are_default_pretokens(rows: pa.Array) -> bool:
    _, offsets, _ = pretokenise(*get_buffers(rows))
    return len(offsets) - 1 == len(rows)


def _format_pattern(pattern: str) -> str:
    return shlex.quote(next((name for name in PATTERNS if PATTERNS[name] == pattern), pattern))
