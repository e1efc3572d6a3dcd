"""A window: consecutive documents from one source file."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator
from tqdm import tqdm

from tokclaims.data.sources.catalogue import SOURCES, Origin
from tokclaims.data.sources.fineweb import COMPRESSED_SIZE_RATIO, FineWebFile, write_documents
from tokclaims.data.sources.resolver import FetchStatus, SourceResolver, get_fetch_status
from tokclaims.engine.download_cache import DownloadDirectory
from tokclaims.errors import FetchError, InputError
from tokclaims.settings import Settings

_DOCUMENT_BYTES = {"fineweb-edu": 4800, "fineweb-2": 3300}  # the means of the paper's test sets


class Window(Settings):
    """After `skip` documents, either the next `documents` or the fewest that total `megabytes`."""

    source: Literal["fineweb-edu", "fineweb-2"]
    file: str
    skip: int = Field(default=0, ge=0)
    documents: int | None = Field(default=None, gt=0)
    megabytes: float | None = Field(default=None, gt=0)

    @field_validator("file")
    @classmethod
    def _validate_file_path(cls, file: str) -> str:
        path = PurePosixPath(file)
        if path.is_absolute() or ".." in path.parts or path.suffix != ".parquet":
            raise ValueError("give a path inside the data set, such as data/.../000_00000.parquet")
        return file

    @model_validator(mode="after")
    def _validate_size(self) -> Self:
        if (self.documents is None) == (self.megabytes is None):
            raise ValueError("give either documents or megabytes")
        return self


def get_window(resolver: SourceResolver, window: Window) -> tuple[Path, Origin]:
    """Return the path and origin of the cached Parquet file of `window`, building it if missing."""
    source = SOURCES[window.source]
    directory = _get_download_directory(resolver, window)
    path = directory.path / "window.parquet"

    def write_window() -> Origin:
        parquet_file = FineWebFile(resolver, source, window.file, directory=directory)
        write_documents(path, _iter_window_documents(parquet_file, window))
        return parquet_file.get_origin()

    mirrored = resolver.find_mirror_path(source, window.file) is not None
    origin = resolver.get_or_build_download(directory, source, mirrored, build=write_window)
    return path, Origin(*origin)


def probe_window(resolver: SourceResolver, window: Window, retries: int) -> None:
    """Raise `FetchError` if the source file is unreachable or has too few rows for `window`.

    Only the Parquet footer is read, and it is cached for the download.
    """
    directory = _get_download_directory(resolver, window)
    parquet_file = FineWebFile(
        resolver, SOURCES[window.source], window.file, directory=directory, retries=retries
    )
    row_count = parquet_file.count_rows()
    required_count = window.skip + (window.documents or 1)
    if row_count < required_count:
        cause = f"it has {row_count:,} documents, and a window needs {required_count:,}"
        raise FetchError(f"{window.source}/{window.file}", cause)


def plan_window(resolver: SourceResolver, window: Window) -> FetchStatus:
    size = (window.megabytes or 0) * 1e6 + (window.documents or 0) * _DOCUMENT_BYTES[window.source]
    mirrored = resolver.find_mirror_path(SOURCES[window.source], window.file) is not None
    return get_fetch_status(
        _get_download_directory(resolver, window), mirrored, size * COMPRESSED_SIZE_RATIO
    )


def _get_download_directory(resolver: SourceResolver, window: Window) -> DownloadDirectory:
    return resolver.get_download_directory(
        SOURCES[window.source], [window.file], window.model_dump()
    )


def _iter_window_documents(parquet_file: FineWebFile, window: Window) -> Iterator[bytes]:
    target = window.documents or round((window.megabytes or 0) * 1e6)
    unit = "documents" if window.documents else "bytes"
    amount = 0
    with tqdm(
        desc=window.source, total=target, unit=f" {unit}", unit_scale=True, disable=None
    ) as bar:
        for text in chain.from_iterable(parquet_file.iter_batches(window.skip)):
            yield parquet_file.record_document(text)
            increment = 1 if window.documents else len(text)
            amount += increment
            bar.update(increment)
            if amount >= target:
                return
    raise InputError(
        f"{window.source}/{window.file} has {amount:,} {unit} after its first {window.skip:,} "
        f"documents, and the window asks for {target:,}. Make the window smaller, or skip less."
    )
