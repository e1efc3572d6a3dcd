"""Corpus files cached as text shards, and reread only if the files or the readers change."""

import json
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, PositiveFloat

from tokclaims.data.readers.stream import CorpusFiles
from tokclaims.data.readers.warnings import ReaderWarning
from tokclaims.data.text import CountedText, ShardSlice, Text
from tokclaims.engine.artifacts import Artifact
from tokclaims.engine.store import hash_file, hash_key, read_entry, write_entry
from tokclaims.engine.versions import get_library_version, get_version_name
from tokclaims.errors import InputError
from tokclaims.settings import Settings
lazy from tokclaims.data.sharding import write_corpus_shards


class SplitSizes(Settings):
    held_out_share: float = Field(default=0.2, gt=0, lt=1)
    train_megabytes: PositiveFloat = 200
    held_out_megabytes: PositiveFloat = 50


class Corpus(NamedTuple):
    name: str
    train: Text | CountedText
    held_out: Text | CountedText = Text()
    extra_train: Text = Text()  # for language models only, not for tokenisers
    removed_bytes: int = 0  # held-out bytes removed because they also occur in `train`
    reader_warnings: Sequence[ReaderWarning] = ()

    @property
    def digest(self) -> str:
        """A hash of the documents, independent of the files that they were read from."""
        return hash_key([text.digests for text in (self.train, self.held_out, self.extra_train)])


def get_or_store_corpus(
    store: Path, name: str, files: CorpusFiles, sizes: SplitSizes | None
) -> Corpus:
    """Return the corpus in `files` as shards in `store`, writing them if any is missing.

    If `sizes` is None, all the text is in `train`, in reading order. Raise `InputError` if a file
    changes while it is read.
    """
    directory = store / "contents" / get_version_name(__name__)
    contents = _describe_file_contents(files)
    key = hash_key(contents, sizes and sizes.model_dump(), get_library_version("pyarrow"))
    index = json.loads(read_entry(directory / key) or "null")
    shards = index and index["train"] + index["held_out"]
    if not (index and all(read_entry(directory / digest) for digest, _ in shards)):
        limits = _to_split_limits(sizes) if sizes else None
        index = write_corpus_shards(directory, files, limits)._asdict()
        index["warnings"] = files.get_warnings()
        # Otherwise the new text would be cached under the old text's key.
        if _describe_file_contents(files) != contents:
            raise InputError(f"{name}: the corpus changed while it was being read. Run again.")
        write_entry(directory / key, json.dumps(index).encode())

    def build_text(split: str, is_weighted: bool) -> Text | CountedText:
        artifacts = [
            (Artifact(directory / digest, digest, bytes), size) for digest, size in index[split]
        ]
        if is_weighted:
            return CountedText(tuple(artifacts))
        return Text(tuple(ShardSlice(shard, 0, size) for shard, size in artifacts))

    return Corpus(
        name=f"{name}, cut into passages" if index["in_passages"] else name,
        train=build_text("train", files.train.is_weighted),
        held_out=build_text("held_out", bool(files.held_out and files.held_out.is_weighted)),
        removed_bytes=index["removed_bytes"],
        reader_warnings=[ReaderWarning(*fields) for fields in index["warnings"]],
    )


def _to_split_limits(sizes: SplitSizes) -> tuple[float, float, float]:
    return sizes.held_out_share, sizes.train_megabytes * 1e6, sizes.held_out_megabytes * 1e6


def _describe_file_contents(files: CorpusFiles) -> list[Any]:
    return [
        [
            (file.path.suffixes, file.format, astuple(file.options), hash_file(file.path))
            for file in reader.files
        ]
        for reader in filter(None, files)
    ]
