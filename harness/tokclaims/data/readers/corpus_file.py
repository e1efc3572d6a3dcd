"""A corpus file, its reader's diagnostics, and the errors for bad records."""

import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tokclaims.data.count_metadata import CountTableInfo
from tokclaims.data.readers.lines import LineBlock, LineReader
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.errors import InputError


class BadRecord(InputError):
    """A line or row is unreadable. The message has the cause and the remedy, but no location."""


class RecordError(InputError):
    """A bad record stopped the run. The message names the file and the record."""


@dataclass
class SkippedRecords:
    """The records that one pass over a file has skipped."""

    count: int = 0
    first_error: str = ""
    limit: float = math.inf  # raise at the next bad record once `count` reaches this


@dataclass
class CorpusFile:
    """A file with its detected format and reader options, and the state that its reader sets."""

    path: Path
    format: str
    options: ReaderOptions
    count_table: CountTableInfo | None = None  # set if `tokclaims count` wrote the file
    skipped_records: SkippedRecords = field(default_factory=SkippedRecords)
    dialect: str = ""  # "tsv-quoted" or "tsv-unquoted", once detected
    is_ambiguous: bool = False  # both TSV dialects parse the file, with different results
    # The number of values read for each --text-column COLUMN.KEY.
    nested_column_matches: Counter[str] = field(default_factory=Counter)

    def handle_bad_record(self, location: str, cause: object, record_count: int = 1) -> None:
        """Count `record_count` skipped records if `options.skip_bad`, or else raise `RecordError`.

        The message has the path, `location` (such as "line 3") and `cause`.
        """
        message = f"{self.path}, {location}: {cause}"
        if not self.options.skip_bad or self.skipped_records.count >= self.skipped_records.limit:
            raise RecordError(message)
        self.skipped_records.count += record_count
        self.skipped_records.first_error = self.skipped_records.first_error or message

    def locate_bad_line(self, lines: LineReader, block: LineBlock, line_index: int) -> str:
        """Return the location, such as "line 3", of the line at `line_index` in `block`.

        Return "" once a record has been skipped: only the first is reported, and finding a line
        number rereads the file.
        """
        if self.skipped_records.count:
            return ""
        return f"line {lines.find_line_number(block.start) + line_index}"

    def build_decode_error(self) -> BadRecord:
        if self.options.encoding:
            return BadRecord(f"not {self.options.encoding}. Give the file's own --encoding.")
        return BadRecord(
            "not UTF-8. Name the file's encoding, as in --encoding cp1252 or --encoding utf-16, or "
            "--exclude it if it is not text."
        )
