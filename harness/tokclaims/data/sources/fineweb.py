"""Reading FineWeb's Parquet files by row group, and writing subsets of their documents."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
lazy import pyarrow.parquet as pq

from tokclaims.data.documents import build_string_array
from tokclaims.data.sources.catalogue import MAX_RETRIES, Origin, Source
from tokclaims.data.sources.resolver import SourceResolver
from tokclaims.engine.download_cache import DownloadDirectory
from tokclaims.engine.store import hash_key
from tokclaims.errors import InputError
lazy from tokclaims.data.sources.transfer import RemoteFile

BATCH_DOCUMENTS = 1000
COMPRESSED_SIZE_RATIO = 0.6  # approximate Parquet bytes per text byte, for download estimates


class FineWebFile:
    """One source file, read from the mirror or by HTTP range requests cached under `directory`."""

    def __init__(
        self,
        resolver: SourceResolver,
        source: Source,
        file: str,
        directory: DownloadDirectory,
        retries: int = MAX_RETRIES,
    ) -> None:
        self._source = source
        self._file = file
        self._range_directory = directory.partial_directory / hash_key(file)
        self._mirror_path = resolver.find_mirror_path(source, file)
        self._input: Any = self._mirror_path
        if not self._mirror_path:
            self._input = RemoteFile(source, file, retries, cache_directory=self._range_directory)
        self._digest = hashlib.sha256()

    def count_rows(self) -> int:
        with self._open_parquet() as parquet_file:
            return parquet_file.metadata.num_rows

    def iter_batches(self, skip: int = 0) -> Iterator[list[bytes]]:
        """Yield the documents after the first `skip`, reading only the required row groups."""
        with self._open_parquet() as parquet_file:
            for group in range(parquet_file.num_row_groups):
                if skip >= (row_count := parquet_file.metadata.row_group(group).num_rows):
                    skip -= row_count
                    continue
                column = parquet_file.read_row_group(group, ["text"], use_threads=False).column(0)
                column.validate(full=True)
                for start in range(skip, row_count, BATCH_DOCUMENTS):
                    texts = column.slice(start, BATCH_DOCUMENTS).cast(pa.large_binary())
                    yield [text or b"" for text in texts.to_pylist()]
                skip = 0

    @contextmanager
    def _open_parquet(self) -> Iterator[Any]:
        try:
            with pq.ParquetFile(self._input, pre_buffer=False) as parquet_file:
                if "text" not in parquet_file.schema_arrow.names:
                    raise pa.ArrowInvalid("it has no text column")
                yield parquet_file
        except (pa.ArrowException, OSError) as error:
            if getattr(error, "errno", None):  # a local I/O error, not an invalid file
                raise
            shutil.rmtree(self._range_directory, ignore_errors=True)
            advice = "Replace the mirror's copy." if self._mirror_path else "Fetch it again."
            raise InputError(
                f"{self._source.name}/{self._file}: not upstream's Parquet ({error}). {advice}"
            ) from None

    def record_document(self, text: bytes) -> bytes:
        """Add `text` to the digest and return it.

        Unlike a hash of the file, this digest does not depend on the Parquet writer.
        """
        self._digest.update(len(text).to_bytes(8, "little"))
        self._digest.update(text)
        return text

    def get_origin(self) -> Origin:
        return self._source.build_origin(
            self._file, self._digest.hexdigest(), mirrored=bool(self._mirror_path)
        )


def write_documents(path: Path, documents: Iterable[bytes]) -> int:
    """Write a Parquet file with one `text` column, and return how many documents it holds."""
    schema = pa.schema([("text", pa.large_string())])
    count = 0
    documents = iter(documents)
    with (
        path.open("wb") as file,
        pq.ParquetWriter(
            file, schema, compression="zstd", use_dictionary=False, write_statistics=False
        ) as writer,
    ):
        while batch := list(islice(documents, BATCH_DOCUMENTS)):
            writer.write_batch(
                pa.RecordBatch.from_arrays([build_string_array(batch)], schema=schema)
            )
            count += len(batch)
    return count
