"""`tokclaims count`."""

from collections.abc import Sequence
from pathlib import Path

from tokclaims.api.outputs import COUNT_TABLE_FILE, check_outputs, write_output
from tokclaims.api.progress import iter_with_progress, log_reader_warnings
from tokclaims.data.count_tables import encode_count_table
from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.data.pretokens.counts import count_pretokens
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.readers.stream import CorpusFiles
from tokclaims.errors import InputError


def run_count_command(
    *,
    corpus: Sequence[Path],
    output: Path,
    pretokeniser_config: PreTokeniserConfig,
    reader_options: ReaderOptions,
) -> str:
    if output.suffix.lower() not in (".parquet", ".pq"):
        raise InputError(f"{output}: a count table is Parquet. End its name with .parquet.")
    files = CorpusFiles.from_paths(corpus, reader_options)
    check_outputs({output: COUNT_TABLE_FILE}, files.paths)
    pretokens = count_pretokens(iter_with_progress(files.train), pretokeniser_config)
    log_reader_warnings(files)
    write_output(output, encode_count_table(pretokens))
    return (
        f"Wrote {output}: {len(pretokens.counts):,} distinct pretokens, "
        f"from {pretokens.raw_bytes:,} bytes."
    )
