"""Compile a method's kernels in a subprocess, so that a first run compiles on two cores."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.engine.jit import has_cached_kernels
from tokclaims.machine import get_thread_count
from tokclaims.tokenisers.methods import METHODS
from tokclaims.tokenisers.trainer import train_from_counts


@contextmanager
def compile_in_background(method: str) -> Iterator[None]:
    """Compile the kernels of `method` into the store while the block runs, and wait for that.

    A failure is ignored: the kernels are then compiled on first use.
    """
    if get_thread_count() == 1 or has_cached_kernels(METHODS[method].default_recipe.module):
        yield
        return
    command = [sys.executable, "-P", "-m", __name__, method]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield
            process.wait()
        finally:
            process.kill()


if __name__ == "__main__":
    train_from_counts(
        METHODS[sys.argv[1]].default_recipe,
        PretokenCounts.from_dict({b"abracadabra": 9, b"cadabra": 9}),
        [260],
    )
