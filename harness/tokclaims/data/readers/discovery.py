"""Discovery of a corpus's files, and the rules that exclude files in directories."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from tokclaims.data.count_metadata import read_table_info
from tokclaims.data.readers.corpus_file import CorpusFile
from tokclaims.data.readers.formats import (
    COUNT_TABLE,
    OTHER_JSON,
    XML,
    build_unsupported_error,
    detect_format,
    is_binary,
    is_source_code,
    is_tokeniser,
)
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.errors import InputError

COMPARISON_FILE_PATTERN = re.compile(r"comparison-[0-9a-f]{8}\.(csv|svg)")  # saved by `compare`
# Full names only: "licence-to-kill.txt" and "readme-collection.jsonl" may be corpus files.
_IGNORED_NAME = re.compile(
    r"""
      \..* | .*~ | ~\$.*
    | (?i: (readme|licen[cs]e|copying) ([-_.][a-z]{2})? (\.(md|markdown|rst|txt))? )
    | (LICEN[CS]E-[A-Z0-9.]+|NOTICE) (\.(md|txt))? | CITATION\.cff
    | (?i: thumbs\.db | desktop\.ini ) | __MACOSX | __pycache__
    | _SUCCESS | _metadata | _common_metadata
    | dataset_(infos?|dict)\.json | cache-[0-9a-f]{16}\w*\.arrow
    | tokenizer_config\.json | .*\.tiktoken(\.json)?
    """,
    re.VERBOSE,
)
_BINARY_NAME = re.compile(
    r"""(?ix) .*\. ( png | jpe?g | gif | webp | avif | ico | icns | bmp | tiff? | psd | heic
    | mp[34] | m4a | wav | ogg | flac | mov | webm | avi | mkv | woff2? | [ot]tf | eot
    | py[cdo] | so | o | dll | dylib | exe | class | jar | wasm | mo
    | np[yz] | safetensors )"""
)


type _FileIdentity = tuple[int, int]  # device and inode


class DiscoveredFiles(NamedTuple):
    files: list[CorpusFile]
    not_text: list[Path]  # images and other binary files, which are excluded
    count_tables: list[CorpusFile]  # excluded because they share a directory with text
    json_as_text: list[Path]  # JSON files of a source tree, read as plain text


def discover_files(
    paths: Sequence[Path], options: ReaderOptions, excluded_paths: Sequence[Path] = ()
) -> DiscoveredFiles:
    """Return each file under `paths` once, in argument order and by name within a directory.

    A file that is itself in `paths` is read whatever its name, unless it is in `excluded_paths` or
    matches `options.exclude`. Raise `InputError` if a path is unreadable or no file remains.
    """
    discovered = DiscoveredFiles(files=[], not_text=[], count_tables=[], json_as_text=[])
    try:
        path_groups = _list_files(paths, options, excluded_paths)
        for path, file_paths in zip(paths, path_groups, strict=True):
            if path.is_dir():
                discovered.files.extend(_select_directory_files(file_paths, options, discovered))
            else:
                discovered.files.extend(
                    _build_corpus_file(file_path, options) for file_path in file_paths
                )
    except OSError as error:
        raise InputError(
            f"{error.filename}: {error.strerror}. Check the path and its permissions."
        ) from None
    for file in discovered.files:
        if file.format == XML:
            raise build_unsupported_error(file.path, "an XML document")
    if not discovered.files:
        raise InputError(
            f"{', '.join(map(str, paths)) or 'The corpus'}: no corpus files (hidden files, "
            "READMEs, licences, images, held-out files and what --exclude matches are left out). "
            "Give text, JSON, CSV or Parquet files."
        )
    return discovered


def _list_files(
    paths: Sequence[Path], options: ReaderOptions, excluded_paths: Sequence[Path]
) -> list[list[Path]]:
    """Return the files under each of `paths`, each file once.

    A file with several names is listed under one that has an extension, which gives its format.
    """
    paths_by_identity = {_get_file_identity(path): path for path in excluded_paths}
    identities = [list(_walk_path(path, options.exclude, paths_by_identity)) for path in paths]
    return [[paths_by_identity[identity] for identity in group] for group in identities]


def _build_corpus_file(path: Path, options: ReaderOptions) -> CorpusFile:
    file_format = detect_format(path, options)
    if file_format == COUNT_TABLE:
        options = replace(options, text_column="text", count_column="count")
        return CorpusFile(path, file_format, options, read_table_info(path))
    if file_format in ("text", "wikiextractor", "wet"):
        options = replace(options, count_column=None)
    return CorpusFile(path, file_format, options)


def _select_directory_files(
    paths: list[Path], options: ReaderOptions, discovered: DiscoveredFiles
) -> list[CorpusFile]:
    """Return the corpus files among a directory's `paths`, and add diagnostics to `discovered`."""
    # The suffix alone is not enough: train.so may be Somali text.
    not_text = {
        path: None for path in paths if _BINARY_NAME.fullmatch(path.name) and is_binary(path)
    }
    discovered.not_text.extend(not_text)
    text_paths = (path for path in paths if not (path in not_text or is_tokeniser(path)))
    files = [_build_corpus_file(path, options) for path in text_paths]
    if any(is_source_code(file.path) for file in files):
        json_files = [file for file in files if file.format == OTHER_JSON]
        if len(json_files) > sum(file.format in ("text", XML) for file in files):
            json_files = []  # a data set, with the script that made it
        discovered.json_as_text.extend(file.path for file in json_files)
        for file in (*json_files, *(file for file in files if file.format == XML)):
            file.format = "text"
            file.options = replace(options, count_column=None)
    if options.count_column or all(file.format == COUNT_TABLE for file in files):
        return files
    discovered.count_tables.extend(file for file in files if file.format == COUNT_TABLE)
    return [file for file in files if file.format != COUNT_TABLE]


def _walk_path(
    path: Path, exclude: Sequence[str], paths_by_identity: dict[_FileIdentity, Path]
) -> Iterator[_FileIdentity]:
    """Yield each file under `path` that is new to `paths_by_identity`, and record its path there.

    Of a file's several paths, the first with a suffix is recorded.
    """
    patterns = ("*/" + glob.removeprefix("./").strip("/") for glob in exclude)
    if any(fnmatchcase(path.absolute().as_posix(), pattern) for pattern in patterns):
        return
    identity = _get_file_identity(path)
    if identity in paths_by_identity:  # listed twice, or reached again through a link
        if path.suffix and not paths_by_identity[identity].suffix:
            paths_by_identity[identity] = path
        return
    paths_by_identity[identity] = path
    if path.is_dir():
        for child in sorted(path.iterdir(), key=lambda child: child.name):
            if not (_IGNORED_NAME.fullmatch(child.name) or _is_generated_metadata(child)):
                yield from _walk_path(child, exclude, paths_by_identity)
    elif path.is_file():
        yield identity
    else:
        raise InputError(f"{path}: a pipe or device cannot be read twice. Save it as a file.")


def _get_file_identity(path: Path) -> _FileIdentity:
    status = path.stat()
    return status.st_dev, status.st_ino or hash(path.resolve())  # some mounts have no inodes


def _is_generated_metadata(path: Path) -> bool:
    """Return whether `path` is `save_to_disk` or Hub cache state, or `compare` or study output."""
    if COMPARISON_FILE_PATTERN.fullmatch(path.name):
        return True
    if path.name in ("blobs", "refs") and path.with_name("snapshots").is_dir():
        # The links in snapshots/ give each blob its name, which shows whether it is a README.
        return any(link.is_symlink() for link in path.with_name("snapshots").rglob("*"))
    if path.name == "state.json":
        return path.with_name("dataset_info.json").exists()
    reports = [path / "verdicts.json", path / "baseline.json"] if path.is_dir() else []
    return any(file.is_file() and b'"study":' in file.read_bytes()[:40] for file in reports)
