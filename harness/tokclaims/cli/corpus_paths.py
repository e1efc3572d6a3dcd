"""Corpus arguments of the commands. Standard input and pipes are copied to temporary files."""

import shutil
import sys
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from tokclaims.argv import STDIN


class CorpusPath(click.Path):
    """An existing path, or "-" for standard input."""

    def __init__(self) -> None:
        super().__init__(exists=True, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(_spool_stream(value), param, ctx)


class LabelledCorpusPath(click.ParamType):
    """A string `[LABEL=]PATH`, whose PATH may be "-" for standard input."""

    name = "path"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        label, separator, path = value.partition("=")
        if separator and not Path(value).exists():
            return f"{label}={_spool_stream(path)}"
        return _spool_stream(value)


def _spool_stream(argument: str) -> str:
    """Return `argument`, or the path of a copy of it if it is standard input or a pipe.

    Readers need a file, because they detect its format and may read it twice. The copy is made
    once for each `argument`, and is deleted when the command ends.
    """
    if not (argument == STDIN or Path(argument).is_fifo()):
        return argument
    context = click.get_current_context()
    copies = context.meta.setdefault(__name__, {})
    if argument not in copies:
        # The root context also closes if a later argument fails to parse.
        directory = context.find_root().with_resource(TemporaryDirectory(prefix="tokclaims-"))
        path = Path(directory, "stdin" if argument == STDIN else Path(argument).name)
        opened = nullcontext(sys.stdin.buffer) if argument == STDIN else Path(argument).open("rb")  # noqa: SIM115
        with opened as source, path.open("wb") as destination:
            shutil.copyfileobj(source, destination)
        copies[argument] = str(path)
    return copies[argument]
