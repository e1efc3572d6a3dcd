"""The authors' training and test sets, rebuilt from the pinned data sets."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, model_validator
from tqdm import tqdm
lazy import pyarrow.parquet as pq
lazy from tokenizers import Tokenizer

from tokclaims.data.sources.catalogue import MAX_RETRIES, SOURCES, Origin, Source, get_gpt2_file
from tokclaims.data.sources.fineweb import COMPRESSED_SIZE_RATIO, FineWebFile, write_documents
from tokclaims.data.sources.resolver import FetchStatus, SourceResolver, get_fetch_status
from tokclaims.engine.download_cache import DownloadDirectory
from tokclaims.engine.store import get_or_create_entry, hash_key
from tokclaims.errors import InputError
from tokclaims.settings import Settings
lazy from tokclaims.data.sources.transfer import list_files

SEED = 42
TRAIN_SHARE = 0.95
VALIDATION_SHARE = 0.025

_SCRIPTS = {"deu": "Latn", "spa": "Latn", "tur": "Latn", "cmn": "Hani"}
_LANGUAGE_DIRECTORIES = {"eng": "data"} | {
    code: f"data/{code}_{script}/train" for code, script in _SCRIPTS.items()
}
# The authors pinned no revision, and any other document count gives another shuffle. Their notebook
# records the English count and first training document. For the other languages only the test set
# sizes are published, and each range is the totals that give that size.
FIRST_ENGLISH_DOCUMENT_PREFIX = "London's Natural History (Facsimile Edition)"
_EXPECTED_DOCUMENT_COUNTS = {
    "eng": (1_895_346, 1_895_346),
    "deu": (2_198_721, 2_198_760),
    "spa": (2_179_521, 2_179_560),
    "tur": (1_679_401, 1_679_440),
    "cmn": (863_761, 863_800),
}
_BYTES_PER_TOKEN = {"fineweb-edu": 4.6, "fineweb-2": 2.3}


class AuthorsSplit(Settings):
    """The parameters of a split, in GPT-2 tokens. Defaults are the authors' for `language`."""

    language: Literal["eng", "deu", "spa", "tur", "cmn"] = "eng"
    tokens: int = Field(default=2_000_000_000, gt=0)
    minimum_tokens: int = Field(default=50, gt=0)
    expected_documents: tuple[int, int] = _EXPECTED_DOCUMENT_COUNTS["eng"]
    extra_tokens: int = Field(default=18_100_000_000, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _apply_language_defaults(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("language") in tuple(_SCRIPTS):
            expected = _EXPECTED_DOCUMENT_COUNTS[fields["language"]]
            defaults = {"tokens": 2_500_000_000, "expected_documents": expected, "extra_tokens": 0}
            return defaults | fields
        return fields

    @property
    def source(self) -> Source:
        return SOURCES["fineweb-edu" if self.language == "eng" else "fineweb-2"]

    @property
    def expected_first_document(self) -> str:
        """The required prefix of the first training document, if the count is the authors'."""
        is_known = (
            self.language == "eng" and self.expected_documents == _EXPECTED_DOCUMENT_COUNTS["eng"]
        )
        return FIRST_ENGLISH_DOCUMENT_PREFIX if is_known else ""


class SplitFiles(NamedTuple):
    """Parquet files: `train` and `test` in the authors' shuffled order, `later` in source order."""

    train: Path
    test: Path
    later: Path  # only extends training, and has no rows when `extra_tokens` is 0
    document_counts: dict[str, int]  # keyed by "train", "test" and "later"
    origins: list[Origin]


def get_split(resolver: SourceResolver, spec: AuthorsSplit) -> SplitFiles:
    """Return the cached split for `spec`, building it from the mirror or upstream if missing.

    Raise `InputError` if its document count or first document differs from the authors'.
    """
    mirrored_files = _list_mirrored_files(resolver, spec)
    directory = _get_download_directory(resolver, spec, mirrored_files)
    paths = {name: directory.path / f"{name}.parquet" for name in SplitFiles._fields[:3]}

    def build_split() -> dict[str, Any]:
        # The mirror may be incomplete, so upstream's listing takes precedence.
        files = list_upstream_files(spec) if resolver.can_fetch else mirrored_files
        stream = _DocumentStream(resolver, spec, directory=directory, files=files)
        shuffled_count, document_counts = _write_shuffled(
            stream.take_documents(spec.tokens), spec, paths
        )
        _check_first_document(spec, paths["train"])  # before the much larger `later` download
        document_counts["later"] = write_documents(
            paths["later"], stream.take_documents(spec.extra_tokens)
        )
        return {
            "shuffled": shuffled_count,
            "documents": document_counts,
            "origins": stream.get_origins(),
        }

    metadata = resolver.get_or_build_download(
        directory, spec.source, mirrored=bool(mirrored_files), build=build_split
    )
    _check_document_count(spec, metadata["shuffled"])
    _check_first_document(spec, paths["train"])
    origins = [Origin(*origin) for origin in metadata["origins"]]
    return SplitFiles(**paths, document_counts=metadata["documents"], origins=origins)


def plan_split(resolver: SourceResolver, spec: AuthorsSplit) -> FetchStatus:
    mirrored_files = _list_mirrored_files(resolver, spec)
    directory = _get_download_directory(resolver, spec, mirrored_files)
    text_bytes = (spec.tokens + spec.extra_tokens) * _BYTES_PER_TOKEN[spec.source.name]
    return get_fetch_status(directory, bool(mirrored_files), text_bytes * COMPRESSED_SIZE_RATIO)


def list_upstream_files(spec: AuthorsSplit, retries: int = MAX_RETRIES) -> list[str]:
    files = list_files(spec.source, _LANGUAGE_DIRECTORIES[spec.language], retries)
    return sorted(file for file in files if file.endswith(".parquet"))


def _list_mirrored_files(resolver: SourceResolver, spec: AuthorsSplit) -> list[str]:
    directory = _LANGUAGE_DIRECTORIES[spec.language]
    mirror_path = resolver.find_mirror_path(spec.source, directory)
    if not mirror_path:
        return []
    paths = mirror_path.rglob("[!.]*.parquet")
    return sorted(f"{directory}/{path.relative_to(mirror_path).as_posix()}" for path in paths)


def _get_download_directory(
    resolver: SourceResolver, spec: AuthorsSplit, mirrored_files: list[str]
) -> DownloadDirectory:
    gpt2_file = get_gpt2_file()
    gpt2_key = resolver.get_download_directory(gpt2_file.source, [gpt2_file.name]).path.name
    settings = spec.model_dump(exclude={"expected_documents"})
    return resolver.get_download_directory(spec.source, mirrored_files, gpt2_key, settings)


def _check_document_count(spec: AuthorsSplit, count: int) -> None:
    low, high = spec.expected_documents
    if not low <= count <= high:
        expected = f"{low:,}" if low == high else f"{low:,} to {high:,}"
        raise InputError(
            f"The {spec.language} split of {spec.source.title} has {count:,} documents where "
            f"{expected} are expected, so it is not the authors' split. Check that any "
            "mirror lacks no file, or change expected_documents in the profile to accept it."
        )


def _check_first_document(spec: AuthorsSplit, train_path: Path) -> None:
    if not (expected := spec.expected_first_document):
        return
    with pq.ParquetFile(train_path) as table:
        actual = next(table.iter_batches(batch_size=1))["text"][0].as_py()
    if not actual.startswith(expected):
        raise InputError(
            f"The first training document of the {spec.language} split of {spec.source.title} "
            f"starts with {actual[: len(expected)]!r}, not {expected!r}, so it is not the authors' "
            "split. Check that any mirror holds the files of the pinned revision, or widen "
            "expected_documents in the profile to accept it."
        )


def _write_shuffled(
    documents: Iterator[bytes], spec: AuthorsSplit, paths: dict[str, Path]
) -> tuple[int, dict[str, int]]:
    """Write the train and test files, and return the total and per-file document counts.

    The text is spooled to disk: shuffling its indices gives the same order as shuffling it.
    """
    with tempfile.TemporaryFile(dir=paths["train"].parent) as spool:
        offsets = [0]
        for text in documents:
            offsets.append(offsets[-1] + spool.write(text))
        order = list(range(len(offsets) - 1))
        _check_document_count(spec, len(order))
        random.Random(SEED).shuffle(order)

        def read_document(index: int) -> bytes:
            spool.seek(offsets[index])
            return spool.read(offsets[index + 1] - offsets[index])

        train_stop = int(TRAIN_SHARE * len(order))
        test_start = int((TRAIN_SHARE + VALIDATION_SHARE) * len(order))
        splits = {"train": order[:train_stop], "test": order[test_start:]}
        document_counts = {
            name: write_documents(paths[name], map(read_document, indices))
            for name, indices in splits.items()
        }
        return len(order), document_counts


class _DocumentStream:
    """The data set's documents in source order, with token counts computed as the authors did.

    They encode each document with GPT-2's tokeniser, even where there is a `token_count` column.
    """

    def __init__(
        self,
        resolver: SourceResolver,
        spec: AuthorsSplit,
        directory: DownloadDirectory,
        files: list[str],
    ) -> None:
        self._resolver = resolver
        self._spec = spec
        self._directory = directory
        path, self._gpt2_origin = resolver.resolve_file(get_gpt2_file())
        try:
            self._gpt2 = Tokenizer.from_buffer(path.read_bytes())
        except ValueError as error:
            raise InputError(f"{path}: not GPT-2's tokeniser ({error}). Remove it.") from None
        self._opened_files: list[FineWebFile] = []
        self._documents = self._iter_counted_documents(files)

    def take_documents(self, token_budget: int) -> Iterator[bytes]:
        """Yield the next documents of at least `minimum_tokens` until `token_budget` is reached."""
        spec = self._spec
        with tqdm(
            desc=spec.language, total=token_budget, unit=" tokens", unit_scale=True, disable=None
        ) as bar:
            while token_budget > 0:
                text, token_count = next(self._documents)
                if token_count >= spec.minimum_tokens:
                    token_budget -= token_count
                    bar.update(token_count)
                    yield text

    def get_origins(self) -> list[Origin]:
        return [
            *(parquet_file.get_origin() for parquet_file in self._opened_files),
            self._gpt2_origin,
        ]

    def _iter_counted_documents(self, files: list[str]) -> Iterator[tuple[bytes, int]]:
        source = self._spec.source
        for file in files:
            parquet_file = FineWebFile(self._resolver, source, file, directory=self._directory)
            self._opened_files.append(parquet_file)
            for index, texts in enumerate(parquet_file.iter_batches()):
                cache_path = (
                    self._directory.partial_directory / hash_key("counts", file) / str(index)
                )
                counts = self._get_token_counts(cache_path, texts)
                yield from zip(map(parquet_file.record_document, texts), counts, strict=True)
        if not self._resolver.can_fetch:
            raise self._resolver.build_missing_error(source)
        raise InputError(
            f"{source.title} has too little {self._spec.language} text for this split. "
            "Lower tokens or extra_tokens in the profile."
        )

    def _get_token_counts(self, cache_path: Path, texts: list[bytes]) -> list[int]:
        def count_tokens() -> bytes:
            decoded = [text.decode() for text in texts]
            encodings = self._gpt2.encode_batch_fast(decoded, add_special_tokens=False)
            return np.array([len(encoding) for encoding in encodings], "<i8").tobytes()

        return np.frombuffer(get_or_create_entry(cache_path, count_tokens), "<i8").tolist()
