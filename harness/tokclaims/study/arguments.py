"""A study's command-line options, and the corpus and study names derived from them."""

import codecs
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.readers.stream import CorpusFiles
from tokclaims.errors import InputError
from tokclaims.formatting import format_cell
from tokclaims.tokenisers.methods import METHOD_NAMES
from tokclaims.tokenisers.tokeniser_file import TokeniserFile

_MAX_LABEL_CHARACTERS = 48  # of all labels together, in a study's name
# A method's key or name, alone or followed by a released file's ablation and size.
_RESERVED_LABEL = re.compile(
    rf"({'|'.join([*METHOD_NAMES, *METHOD_NAMES.values()])})((-\w+)?-(8|32|128)k)?", re.IGNORECASE
)


class Options(NamedTuple):
    profile: str = "quick"
    corpus: Sequence[str] = ()
    held_out: Sequence[str] = ()
    fetch: bool = False
    cluster: str | None = None
    study: str | None = None
    released_dir: str | None = None
    tokeniser: Sequence[str] = ()
    # Fields of `ReaderOptions` that override the profile's.
    reading: Mapping[str, Any] = MappingProxyType({})


class UserCorpus(NamedTuple):
    """The `--corpus` and `--held-out` paths of one language."""

    paths: list[Path]
    held_out: list[Path]
    files: CorpusFiles


def resolve_user_corpora(
    options: Options, languages: Sequence[str], reader_options: ReaderOptions
) -> dict[str, UserCorpus]:
    """Return the user's corpora by language, in the order of `languages`.

    Raises `InputError` for a bad path now, so that it is one usage error and not hundreds of
    broken checks.
    """
    overrides = {name: value for name, value in options.reading.items() if value}
    reader_options = replace(reader_options, **overrides)
    corpus_paths = _group_paths_by_language("--corpus", options.corpus, languages)
    held_out_paths = _group_paths_by_language("--held-out", options.held_out, languages)
    if unmatched := held_out_paths.keys() - corpus_paths.keys():
        raise InputError(f"--held-out needs a --corpus in the same language, {min(unmatched)}.")
    if overrides and not corpus_paths:
        flag = "--" + min(overrides).replace("_", "-")
        raise InputError(f"{flag} says how to read a --corpus: give one.")
    corpora = {}
    for language in languages:
        if paths := corpus_paths.get(language):
            held_out = held_out_paths.get(language, [])
            files = CorpusFiles.from_paths(paths, reader_options, held_out)
            files.require_splittable()
            corpora[language] = UserCorpus(paths, held_out, files)
    return corpora


def _group_paths_by_language(
    option: str, arguments: Sequence[str], languages: Sequence[str]
) -> dict[str, list[Path]]:
    """Parse the `[LANG=]PATH` `arguments` of `option`. The default language is the first."""
    paths: dict[str, list[Path]] = {}
    for argument in arguments:
        language, path = languages[0], argument
        match = re.fullmatch(r"([A-Za-z]{2,3})=(.+)", argument)
        if match and not Path(argument).exists():
            language, path = match[1].lower(), match[2]
        if language not in languages:
            raise InputError(
                f"{option} {argument}: the profile's languages are {', '.join(languages)}. Use one "
                "of them, leave LANG= out for the main corpus, or set `languages` in a profile."
            )
        paths.setdefault(language, []).append(Path(path).expanduser().absolute())
    return paths


def read_user_tokenisers(arguments: Sequence[str]) -> dict[str, bytes]:
    """Return the `tokenizer.json` of each `LABEL=PATH` in `arguments`, sorted by label.

    Raises `InputError` for a bad label or file.
    """
    files: dict[str, bytes] = {}
    for argument in arguments:
        label, _, path_text = argument.partition("=")
        label = label.strip()
        path = Path(os.path.expanduser(path_text))  # noqa: PTH111 (pathlib raises for "~nobody")
        path = path / "tokenizer.json" if path.is_dir() else path
        if not (label and path_text):
            problem = "write LABEL=PATH, such as mine=tokenizer.json"
        elif not label.isprintable():
            problem = "the label holds a character that is not printable"
        elif _RESERVED_LABEL.fullmatch(label):
            problem = f"{label} names one of the study's own tokenisers. Choose another label"
        elif label.casefold() in map(str.casefold, files):
            problem = f"the label {label} is given twice"
        elif not path.is_file():
            problem = f"{path}: no such file. Give a tokenizer.json or its directory"
        else:
            files[label] = _read_tokeniser_file(path)
            continue
        raise InputError(f"--tokeniser {argument}: {problem}.")
    return dict(sorted(files.items()))


def _read_tokeniser_file(path: Path) -> bytes:
    """Return the validated contents of `path`, without a byte-order mark."""
    try:
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if not TokeniserFile(data, str(path)).token_to_id:
        raise InputError(f"{path}: the vocabulary is empty. Train the tokeniser before saving it.")
    return data


def format_corpus_name(paths: Sequence[Path]) -> str:
    """Return the first path's name without extensions, with "+N" for N further `paths`."""
    first_path = Path(os.path.normpath(paths[0]))
    name = re.sub(r"(?i)\.\w+(\.(gz|gzip|zst|zstd|xz|bz2))?$", "", first_path.name)
    name = first_path.name if first_path.is_dir() else name
    return format_cell(name or "corpus") + (f"+{len(paths) - 1}" if paths[1:] else "")


def format_study_name(profile: str, corpora: dict[str, UserCorpus], labels: Sequence[str]) -> str:
    """Return a name such as "quick-news-with-mine". `labels` are those of `--tokeniser`."""
    parts = [format_corpus_name(corpus.paths) for corpus in corpora.values()][:1]
    if labels:
        parts += ["with", "+".join(labels)[:_MAX_LABEL_CHARACTERS]]
    return "-".join([profile, *(re.sub(r"[^\w.+-]+", "-", part) for part in parts)])
