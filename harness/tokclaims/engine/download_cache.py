"""Directories of downloaded evidence in the store. A corrupt one is treated as missing."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from tokclaims.engine.store import hash_file, read_entry, write_entry


class DownloadDirectory:
    """A download directory, valid if every file's SHA-256 matches the manifest, written last."""

    def __init__(self, directory: Path) -> None:
        self.path = directory
        # Intermediate files, kept until the download is complete so that it can resume.
        self.partial_directory = directory / "work"
        self._manifest_path = directory / "receipt"

    def has_manifest(self) -> bool:
        """Return whether a build has completed, without verifying the files."""
        return self._manifest_path.exists()

    def read_metadata(self) -> Any:
        """Return the build's metadata, or None if any file differs from the manifest."""
        if (data := read_entry(self._manifest_path)) is None:
            return None
        manifest = json.loads(data)
        return manifest["metadata"] if manifest["files"] == self._hash_files() else None

    def build_if_missing(self, build: Callable[[], Any]) -> Any:
        """Return the metadata, first calling `build` under a lock if the directory is invalid.

        `build` writes the files and returns JSON-serialisable metadata.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            if (metadata := self.read_metadata()) is None:
                self._manifest_path.unlink(missing_ok=True)
                self.partial_directory.mkdir(exist_ok=True)
                metadata = build()
                manifest = {"metadata": metadata, "files": self._hash_files()}
                write_entry(self._manifest_path, json.dumps(manifest).encode())
                shutil.rmtree(self.partial_directory, ignore_errors=True)
        return metadata

    def _hash_files(self) -> dict[str, str]:
        return {path.name: hash_file(path) for path in self.path.glob("[!.]*.*")}
