"""Resolve corpus arguments (paths, labelled paths or Python documents) to file paths."""

import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from tokclaims.api.paths import expand_user
from tokclaims.api.python_documents import encode_documents
from tokclaims.data.documents import iter_document_batches
from tokclaims.data.readers.formats import detect_format
from tokclaims.data.readers.options import REPEATABLE_OPTIONS, ReaderOptions
from tokclaims.errors import InputError

CorpusArgument = str | os.PathLike[str] | Sequence[Path] | Iterable[str]
LabelledPaths = dict[str, list[Path]]  # by label, which is "" for a corpus that has no parts


def build_reader_options(keywords: dict[str, Any]) -> ReaderOptions:
    """Convert `keywords`, in which a repeatable option is one string or an iterable of them."""
    repeatable_options: dict[str, Any] = {}
    for name in REPEATABLE_OPTIONS:
        values = keywords.get(name) or ()
        repeatable_options[name] = (values,) if isinstance(values, str) else tuple(values)
    return ReaderOptions(**keywords | repeatable_options)


def parse_labelled_paths(arguments: Sequence[str]) -> LabelledPaths:
    """Group `[LABEL=]PATH` arguments by label.

    If any has a label, an unlabelled path is labelled with itself. Otherwise all share "".
    """
    pairs = []
    for argument in arguments:
        match = None if Path(argument).exists() else re.fullmatch(r"([^=/]+)=(.+)", argument)
        pairs.append((match[1], expand_user(match[2])) if match else ("", Path(argument)))
    has_labels = any(label for label, _ in pairs)
    parts: LabelledPaths = {}
    for argument, (label, path) in zip(arguments, pairs, strict=True):
        parts.setdefault(label or (argument if has_labels else ""), []).append(path)
    return parts


def resolve_labelled_paths(
    corpus: CorpusArgument | Mapping[str, CorpusArgument],
    reader_options: ReaderOptions,
    stack: ExitStack,
) -> LabelledPaths:
    parts = corpus if isinstance(corpus, Mapping) else {"": corpus}
    return {
        str(label): resolve_corpus_paths(part, reader_options, stack)
        for label, part in parts.items()
    }


def resolve_corpus_paths(
    corpus: CorpusArgument, reader_options: ReaderOptions, stack: ExitStack
) -> list[Path]:
    """Return the paths of `corpus`, or raise `InputError` if it is not a corpus.

    Documents in memory are written to a private temporary file, which `stack` deletes on exit.
    """
    if isinstance(corpus, str) and _is_text_not_path(corpus):
        raise InputError(
            f"The string {corpus[:40]!r}... is read as a path, which does not exist. Give text as "
            "a list of documents."
        )
    if isinstance(corpus, str | os.PathLike):
        return [expand_user(corpus)]
    if isinstance(corpus, Mapping) or hasattr(corpus, "columns") or not hasattr(corpus, "__iter__"):
        raise InputError(
            f"A {type(corpus).__name__} is not a corpus. Give a path, or one column of strings."
        )
    if isinstance(corpus, io.IOBase):
        _reject_structured_file(getattr(corpus, "name", None))
    return _spool_documents(corpus, reader_options, stack)


def _spool_documents(
    items: Iterable[Any], reader_options: ReaderOptions, stack: ExitStack
) -> list[Path]:
    """Return the paths among `items`, and then a temporary Arrow file of its strings, if any."""
    paths: list[Path] = []
    temporary_directory = stack.enter_context(TemporaryDirectory(prefix="tokclaims-"))
    spool_path = Path(temporary_directory, "documents.arrow")
    # The documents are the first text column, and any others that `reader_options` names are null.
    text_column, *null_columns = dict.fromkeys(reader_options.text_columns or ["text"])
    schema = pa.schema({text_column: pa.large_string()} | dict.fromkeys(null_columns, pa.null()))
    has_documents = False
    with pa.ipc.new_stream(str(spool_path), schema) as writer:
        for batch in iter_document_batches(encode_documents(items, paths)):
            arrays = [batch, *(pa.nulls(len(batch)) for _ in null_columns)]
            writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=schema))
            has_documents = True
    if has_documents and reader_options.format:
        raise InputError(
            f"format={reader_options.format!r} applies to files, but the corpus holds strings."
        )
    if not (has_documents or paths):
        raise InputError("The corpus holds no text. An iterator can be read only once.")
    return [*paths, spool_path] if has_documents else paths


def _is_text_not_path(string: str) -> bool:
    return (len(string) > 255 or "\n" in string) and not Path(string).exists()


def _reject_structured_file(name: object) -> None:
    """Raise `InputError` if the open file called `name` is not plain text.

    An open file yields lines, which in any other format are not documents.
    """
    if isinstance(name, str) and Path(name).is_file():
        file_format = detect_format(Path(name), ReaderOptions(encoding="utf-8"))
        if file_format != "text":
            raise InputError(
                f"{name} is in the format {file_format}, so its lines are not documents. Give its "
                "path instead of the open file."
            )
