"""Recognition of structured data by content, for files whose names do not give a format."""

import csv
import io
import re
from itertools import islice

from tokclaims.data.readers.columns import has_text_column
from tokclaims.data.readers.delimited import MAX_TITLE_LINES
from tokclaims.data.readers.options import ReaderOptions

# Formats with no reader. Each can be valid UTF-8, and would otherwise be read as prose.
_UNSUPPORTED_SIGNATURES = {
    "a MediaWiki XML dump": rb"\s*(<\?xml[^>]*>\s*)?<mediawiki[\s>]",
    "a TMX translation memory": rb"\s*(<[?!][^>]*>\s*)*+<tmx[\s>]",
    "a CoNLL-U treebank": rb"(#[^\n]*\n)*+1(-\d+)?(\t[^\t\n]+){9}\n",
    "a tar archive": rb"(?s:.{257})ustar(\x0000|  \0)",
    "a zip archive": rb"PK\x03\x04",
    "a PDF document": rb"%PDF-\d",
    "an RTF document": rb"\{\\rtf1",
    "a series of Python dicts": rb"\{'\w+': [^\n]*\}\r?\n\{'\w+': ",
}
_UNSUPPORTED_START = re.compile(b"|".join(_UNSUPPORTED_SIGNATURES.values()))
_COLUMN_NAME = re.compile(r" *[A-Za-z_][\w.-]* *")
_NON_BLANK_LINE = re.compile(rb"[^\r\n]+")
_SAMPLE_ROW_COUNT = 20


def detect_unsupported_format(head: bytes) -> str | None:
    """Return a description of the format that starts with `head`, if it has no reader."""
    if not _UNSUPPORTED_START.match(head):
        return None
    return next(name for name, start in _UNSUPPORTED_SIGNATURES.items() if re.match(start, head))


def detect_delimited_format(head: bytes, suffix: str, options: ReaderOptions) -> str | None:
    """Return "csv" or "tsv" if `head` is a header and rows of the same width.

    The header must name a text column. A file whose `suffix` is empty, as standard input's is,
    may also have title lines above that header. Or its first line may be any identifiers, so that
    the reader asks for --text-column.
    """
    lines = islice(_NON_BLANK_LINE.finditer(head), 1 if suffix else MAX_TITLE_LINES + 1)
    for index, line in enumerate(lines):
        header = line[0].decode(errors="replace")
        delimiter = max(",;\t|", key=header.count)
        names = [name.strip('"') for name in header.split(delimiter)]
        has_identifiers = len(names) > 1 and all(map(_COLUMN_NAME.fullmatch, names[1:]))
        if not has_text_column(names, options):
            is_header = has_identifiers and not (suffix or index) and " " not in header
            min_row_count = 3
        elif len(names) == 1:  # which differs from a word list only if it quotes its cells
            is_header = not index and bool(options.text_columns or re.search(rb'[\r\n]"', head))
            min_row_count = 1
        else:  # prose has a space after each comma
            is_spaced = any(name.startswith(" ") for name in names)
            is_header = has_identifiers or not is_spaced
            min_row_count = 3 if is_spaced else 1
        if is_header and _count_rows(head[line.end() :], delimiter, len(names)) >= min_row_count:
            return "tsv" if delimiter == "\t" else "csv"
    return None


def _count_rows(body: bytes, delimiter: str, width: int) -> int:
    """Return the number of sampled rows in `body` that have `width` cells, or 0 unless most do."""
    text = body.decode(errors="replace")
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, quoting=quoting)
        rows = (row for row in reader if "".join(row).strip())
        widths = list(map(len, islice(rows, _SAMPLE_ROW_COUNT)))
        row_count = widths.count(width)
        # `body` may end inside its first row.
        if 2 * row_count > len(widths) or (len(widths) == 1 and text.count('"') % 2):
            return max(row_count, 1)
    return 0
