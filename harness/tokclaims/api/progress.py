"""Warnings and progress bars, on standard error. Progress bars appear only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from tokclaims.data.documents import DocumentBatch, unpack_batch
from tokclaims.data.readers.stream import CorpusFiles, CorpusReader
from tokclaims.engine.jit import before_compile_hooks
from tokclaims.formatting import escape_control_characters

COMPILING_MESSAGE = "Compiling for this machine, which takes a few seconds the first time."
before_compile_hooks.append(lambda: log_warning(COMPILING_MESSAGE))


def iter_with_progress(corpus: CorpusReader) -> Iterator[DocumentBatch]:
    return wrap_with_progress(corpus.iter_batches())


def wrap_with_progress(batches: Iterator[DocumentBatch]) -> Iterator[DocumentBatch]:
    with tqdm(desc="Reading", unit="B", unit_scale=True, leave=False, disable=None) as bar:
        for batch in batches:
            yield batch
            bar.update(unpack_batch(batch)[0].nbytes)


def log_reader_warnings(files: CorpusFiles) -> None:
    for warning in files.get_warnings():
        log_warning(str(warning))


def log_warning(message: str) -> None:
    """Write `message` to standard error, so that the output of `--json` stays valid."""
    tqdm.write(escape_control_characters(message), sys.stderr)


@contextmanager
def create_progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback that takes the completed and total numbers of steps."""
    with tqdm(desc=label, unit="", leave=False, disable=None) as bar:

        def update_progress(completed: int, total: int) -> None:
            bar.total = total
            bar.update(completed - bar.n)

        yield update_progress
