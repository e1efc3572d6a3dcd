"""Warnings about skipped records, excluded files and ambiguous formats."""

from typing import NamedTuple


class _Message(NamedTuple):
    label: str
    advice: str = ""


_AMBIGUOUS_TSV = "TSV files that are valid with and without quoting, read"
# Reports store these keys.
_MESSAGES = {
    "skipped": _Message("Bad records skipped"),
    "not_text": _Message("Images and other files left out as not text"),
    "count_tables": _Message(
        "Count tables left out of a folder of text", "The text holds all that they count."
    ),
    "json_as_text": _Message("JSON files without a text column, read as plain text"),
    "tsv-quoted": _Message(
        f"{_AMBIGUOUS_TSV} with it", "Use --format tsv-unquoted if quotes are part of the text."
    ),
    "tsv-unquoted": _Message(
        f"{_AMBIGUOUS_TSV} without it", "Use --format tsv-quoted if quotes enclose cells."
    ),
}


class ReaderWarning(NamedTuple):
    kind: str  # a key of `_MESSAGES`
    occurrence_count: int
    # The first file or error. It contains a path, so reports omit it.
    first_example: str = ""

    @property
    def label(self) -> str:
        return _MESSAGES[self.kind].label

    def __str__(self) -> str:
        summary = f"{self.label}: {self.occurrence_count:,}."
        if self.first_example:
            summary += f" The first is {self.first_example.removesuffix('.')}."
        return f"{summary} {_MESSAGES[self.kind].advice}".rstrip()
