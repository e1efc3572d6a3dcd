"""Write output files atomically, and replace only a file of the kind being written."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from tokclaims.atomic import write_bytes_atomically
from tokclaims.data.readers import formats
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.errors import InputError


class FileKind(NamedTuple):
    description: str  # completes "PATH exists and is not ..."
    matches: Callable[[Path], bool]


def read_json_or_none(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError, RecursionError:
        return None


def _is_count_table(path: Path) -> bool:
    with suppress(InputError):
        return formats.detect_format(path, ReaderOptions()) == formats.COUNT_TABLE
    return False


COUNT_TABLE_FILE = FileKind("a count table", _is_count_table)


def check_outputs(outputs: Mapping[Path, FileKind], inputs: Sequence[Path]) -> None:
    """Raise `InputError` unless each of `outputs` can be written without losing data.

    An existing output must be empty or of its `FileKind`, and none of `inputs`. Nothing is
    created, so a command calls this before its slow work.
    """
    for output, kind in outputs.items():
        if output.parts[:1] == ("-",):
            raise InputError("--output -: standard output is not supported. Pass a path.")
        with _translate_write_errors(output):
            try:
                output.stat()
            except FileNotFoundError:
                pass
            else:
                _check_replaceable(output, kind, inputs)
            TemporaryFile(dir=next(filter(Path.exists, output.resolve().parents))).close()


def _check_replaceable(output: Path, kind: FileKind, inputs: Sequence[Path]) -> None:
    if not output.is_file():
        cause = "is not a regular file"
    elif any(map(output.samefile, inputs)):
        cause = "is one of the inputs, and would be lost"
    elif output.stat().st_size and not kind.matches(output):
        cause = f"exists and is not {kind.description}, and would be lost"
    elif not os.access(output, os.W_OK):  # an atomic rename would ignore the file's mode
        cause = "is write-protected"
    else:
        return
    raise InputError(f"{output} {cause}. Pass another --output.")


def write_output(output: Path, content: bytes) -> None:
    with _translate_write_errors(output):
        write_bytes_atomically(output.resolve(), content)  # keep a symbolic link


@contextmanager
def _translate_write_errors(output: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{output}: cannot be written ({error.strerror}).") from None
