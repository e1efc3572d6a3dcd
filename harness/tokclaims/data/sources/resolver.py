"""Resolving a source file: from the mirror, else the cache, else upstream if allowed."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tokclaims.data.sources.catalogue import RELEASED_FILES, Origin, Source, SourceFile
from tokclaims.data.sources.validation import is_valid_copy
from tokclaims.engine.download_cache import DownloadDirectory
from tokclaims.engine.store import hash_bytes, hash_file, hash_key
from tokclaims.errors import FetchError, InputError, MissingEvidence
lazy from tokclaims.data.sources.transfer import UNEXPECTED_CONTENT, fetch_file

# Increment when the contents of a download directory change. Hashing the source code would automate
# this, but every upgrade would then download gigabytes again.
_FORMAT_VERSION = 2


class FetchStatus(NamedTuple):
    state: Literal["cached", "mirror", "to fetch"]
    bytes_to_fetch: int  # an estimate


def get_fetch_status(
    directory: DownloadDirectory, mirrored: bool, approximate_bytes: float
) -> FetchStatus:
    if directory.has_manifest():
        return FetchStatus("cached", 0)
    size = round(approximate_bytes)
    return FetchStatus("mirror", 0) if mirrored else FetchStatus("to fetch", size)


class SourceResolver:
    """Locates evidence. Without `fetch`, a file with no local copy raises `MissingEvidence`.

    `released_directory` is a clone of the authors' repository or its `tokenizers/` directory. It
    takes precedence over `mirror`.
    """

    def __init__(
        self, cache: Path, mirror: Path | None, fetch: bool, released_directory: Path | None = None
    ) -> None:
        if mirror is not None and not mirror.is_dir():
            raise InputError(
                f"{mirror}: the mirror is not a directory. Correct or unset TOKCLAIMS_MIRROR."
            )
        self._cache = cache
        self._mirror = mirror
        self._clone = released_directory and _find_tokenisers_directory(released_directory)
        self.can_fetch = fetch

    def find_mirror_path(self, source: Source, name: str) -> Path | None:
        directories = [
            self._clone if source.name == "released" else None,
            self._mirror and self._mirror / source.name,
        ]
        paths = (directory / name for directory in directories if directory)
        return next((path for path in paths if path.exists()), None)

    def get_download_directory(
        self, source: Source, files: Iterable[str], *parameters: object
    ) -> DownloadDirectory:
        """Return the cache directory for data derived from `files` with `parameters`.

        The key includes the endpoint and each mirrored file's size and timestamps, so that data
        from another server or from an older copy is never reused.
        """
        mirror_stats = [
            (file, (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            for file in files
            if (path := self.find_mirror_path(source, file))
        ]
        key = hash_key(_FORMAT_VERSION, source.build_url(""), mirror_stats, *parameters)
        return DownloadDirectory(self._cache / source.name / key)

    def build_missing_error(self, source: Source) -> MissingEvidence:
        if source.name != "released":
            alternative = f"put a copy in {source.name}/ under TOKCLAIMS_MIRROR"
            return MissingEvidence(source.title, alternative=alternative)
        checkout = f"commit {source.pin.partition('@')[2][:8]}"
        if self._clone:
            needs = "released tokenisers that the clone lacks"
            return MissingEvidence(needs, alternative=f"check out {checkout} in the clone")
        alternative = f"give --released-dir a clone of their repository at {checkout}"
        return MissingEvidence(source.title, alternative=alternative)

    def get_or_build_download(
        self, directory: DownloadDirectory, source: Source, mirrored: bool, build: Callable[[], Any]
    ) -> Any:
        """Return the metadata of `directory`, calling `build` to create it if it is missing.

        Raise `MissingEvidence` if it is missing, not `mirrored`, and fetching is disabled.
        """
        if (metadata := directory.read_metadata()) is None and not (self.can_fetch or mirrored):
            raise self.build_missing_error(source)
        return metadata or directory.build_if_missing(build)

    def resolve_file(self, file: SourceFile) -> tuple[Path, Origin]:
        """Return the path of a valid local copy of `file`, downloading it if allowed."""
        source = file.source
        mirror_path = self.find_mirror_path(source, file.name)
        path = mirror_path or self._get_cached_copy(file)
        sha256 = hash_file(path)
        if not file.sha256:
            return path, source.build_origin(file.name, sha256, mirrored=bool(mirror_path))
        if sha256 != file.sha256:
            raise InputError(
                f"{path}: its SHA-256 is {sha256}, not the published {file.sha256}. Replace it "
                "with an unmodified copy. Git changes line endings if core.autocrlf is true."
            )
        return path, Origin(source.name, file.name, sha256, status="verified")

    def plan_file(self, file: SourceFile) -> FetchStatus:
        if self.find_mirror_path(file.source, file.name):
            return FetchStatus("mirror", 0)
        directory, path = self._locate_in_cache(file)
        if directory.has_manifest() and is_valid_copy(file, path):
            return FetchStatus("cached", 0)
        return FetchStatus("to fetch", file.approximate_bytes)

    def _get_cached_copy(self, file: SourceFile) -> Path:
        directory, path = self._locate_in_cache(file)
        if directory.has_manifest() and not is_valid_copy(file, path):
            path.unlink(missing_ok=True)  # invalidates the manifest, which forces a download

        def download_file() -> str:
            data = fetch_file(file.source, file.name).content
            path.write_bytes(data)
            if not is_valid_copy(file, path):
                path.unlink()
                cause = f"{file.source.host.name}: {UNEXPECTED_CONTENT}"
                raise FetchError(f"{file.source.name}/{file.name}", cause)
            return hash_bytes(data)

        self.get_or_build_download(directory, file.source, mirrored=False, build=download_file)
        return path

    def _locate_in_cache(self, file: SourceFile) -> tuple[DownloadDirectory, Path]:
        directory = self.get_download_directory(file.source, [file.name], file.name)
        return directory, directory.path / Path(file.name).name


def _find_tokenisers_directory(released_directory: Path) -> Path:
    for directory in (released_directory / "tokenizers", released_directory):
        if any((directory / name).is_file() for name in RELEASED_FILES):
            return directory
    raise InputError(
        f"--released-dir {released_directory}: no released tokeniser is there, such as "
        "tokenizers/bpe-8k/tokenizer.json. Give a clone of Ahmetcanyvz/comp-vs-like, or its "
        "tokenizers/ directory."
    )
