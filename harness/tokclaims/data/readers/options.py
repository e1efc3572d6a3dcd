"""Options for reading a corpus, and their command-line help."""

from dataclasses import dataclass

from tokclaims.errors import InputError

DELIMITED_FORMATS = ("csv", "tsv", "tsv-quoted", "tsv-unquoted")
FORMATS = ("text", "wikiextractor", "wet", "jsonl", "json", *DELIMITED_FORMATS, "parquet", "arrow")


@dataclass(frozen=True)
class ReaderOptions:
    """Options that apply to every file of a corpus. `OPTION_HELP` describes each field."""

    text_column: str | tuple[str, ...] | None = None
    count_column: str | None = None
    format: str | None = None
    encoding: str | None = None
    exclude: tuple[str, ...] = ()
    skip_bad: bool = False

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise InputError(f"--format {self.format}: give one of {', '.join(FORMATS)}.")
        try:
            "a".encode(self.encoding or "utf-8", "replace")
        except LookupError, ValueError:
            raise InputError(
                f"--encoding {self.encoding}: no such encoding. Give a name that Python knows, "
                "such as cp1252 or utf-16."
            ) from None

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The names in `text_column`, which is one name or several."""
        names = self.text_column or ()
        return (names,) if isinstance(names, str) else names


#: The metavar and help text of each `ReaderOptions` field. A flag has no metavar.
OPTION_HELP = {
    "text_column": ("NAME", "A column, or COLUMN.KEY, of documents (text). May be repeated."),
    "count_column": ("NAME", "Each row of a table stands for this many copies of its text."),
    "format": ("NAME", f"Read every file as one of: {', '.join(FORMATS)}."),
    "encoding": ("NAME", "The files' encoding, such as cp1252 or utf-16 (utf-8)."),
    "exclude": ("GLOB", "Leave out files and folders that match. May be repeated."),
    "skip_bad": ("", "Skip and count records that cannot be read."),
}
REPEATABLE_OPTIONS = ("text_column", "exclude")
