"""Selection of a table's text and count columns by name."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tokclaims.data.readers.corpus_file import BadRecord
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.readers.serialised import CHAT_COLUMNS

DEFAULT_TEXT_COLUMNS = ("text", *CHAT_COLUMNS)


class NoCountColumn(BadRecord):
    """No column, or more than one, matches --count-column."""


class TextField(NamedTuple):
    """A column and a path of keys inside it: `translation.en` is ("translation", ("en",))."""

    column: str
    keys: tuple[str, ...] = ()


class ColumnSelection(NamedTuple):
    """The columns to read from a table, by their names in that table."""

    text_fields: tuple[TextField, ...]
    count_column: str | None = None
    fallback_chats: tuple[str, ...] = ()  # chat columns, read if a row's `text_fields` are empty
    system_prompt: str | None = None  # the column that holds a chat's system prompt

    @property
    def text_names(self) -> list[str]:
        names = [
            *(field.column for field in self.text_fields),
            *self.fallback_chats,
            self.system_prompt,
        ]
        return list(dict.fromkeys(filter(None, names)))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self.text_names, self.count_column])))

    @property
    def single_text_column(self) -> str | None:
        """The column whose non-empty strings are the row's only document, if there is one."""
        field = self.text_fields[0]
        return None if self.text_fields[1:] or field.keys or self.system_prompt else field.column


def has_text_column(names: Sequence[str], options: ReaderOptions) -> bool:
    requested = options.text_columns or DEFAULT_TEXT_COLUMNS
    return any(_match_fields(name, names) for name in requested)


def select_columns(names: Sequence[str], options: ReaderOptions) -> ColumnSelection:
    """Match `options` against a table's column `names`, or raise `BadRecord`."""
    return _select_columns(tuple(names), options.text_columns, options.count_column)


@lru_cache(256)  # JSON has no header, so this runs for each record
def _select_columns(
    names: tuple[str, ...], text_columns: tuple[str, ...], count_column: str | None
) -> ColumnSelection:
    if text_columns:
        fields = (_select_field(requested, names) for requested in text_columns)
        columns = ColumnSelection(text_fields=tuple(dict.fromkeys(fields)))
    else:
        columns = _select_default_columns(names)
    if count_column:
        if len(matches := _match_names(count_column, names)) != 1:
            raise NoCountColumn(
                f"no single {count_column} column among {list(names)!r:.200}. Name the one that "
                "holds the counts with --count-column. If this file has no counts, convert it "
                "with `tokclaims count` and give that table in its place."
            )
        return columns._replace(count_column=matches[0])
    if len(names) == 2 and not text_columns and _match_names("count", names):
        raise BadRecord(
            "this looks like a count table. Add --count-column count to use its counts, or "
            f"--text-column {columns.text_fields[0].column.strip()} to read each row once."
        )
    return columns


def _select_default_columns(names: Sequence[str]) -> ColumnSelection:
    candidates = [name for name in DEFAULT_TEXT_COLUMNS if _match_names(name, names)]
    primary, *fallbacks = candidates or ["text"]
    system_prompts = _match_names("system", names) if primary in CHAT_COLUMNS else []
    return ColumnSelection(
        text_fields=(_select_field(primary, names),),
        fallback_chats=tuple(_match_names(name, names)[0] for name in fallbacks),
        system_prompt=next(iter(system_prompts), None),
    )


def _select_field(requested: str, names: Sequence[str]) -> TextField:
    if len(fields := _match_fields(requested, names)) != 1:
        raise BadRecord(
            f"{'more than one' if fields else 'no'} {requested} column among "
            f"{list(names)!r:.200}. Name each one that holds documents with --text-column, or, "
            "if the file is not a table, read it with --format text."
        )
    return fields[0]


def _match_fields(requested: str, names: Sequence[str]) -> list[TextField]:
    """Match the longest dotted prefix of `requested`, since a column's name may contain dots."""
    parts = requested.split(".")
    for length in range(len(parts), 0, -1):
        if matches := _match_names(".".join(parts[:length]), names):
            return [TextField(name, tuple(parts[length:])) for name in matches]
    return []


def _match_names(requested: str, names: Sequence[str]) -> list[str]:
    """Return the `names` equal to `requested`, or else those equal but for case and padding."""
    exact = [name for name in names if name == requested]
    return exact or [name for name in names if name.strip().lower() == requested.strip().lower()]
