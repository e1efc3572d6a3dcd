"""Times one 5-gram beside KenLM's `lmplz` and `query`, on the same token ids, and compares them.

python -m tests.benchmarks.ngrams CORPUS... [--vocab-size 128000]     with KenLM's programs on PATH
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.texts import RELEASED_RECIPES, train_to_size
from tokclaims.data.corpora import SplitSizes, get_or_store_corpus
from tokclaims.data.pretokens.counts import count_pretokens
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.readers.stream import CorpusFiles
from tokclaims.metrics.encoding import TextEncoder
from tokclaims.tokenisers.tokeniser_file import TokeniserFile

TOKCLAIMS_SCRIPT = """
import sys, numpy as np
from tokclaims.models.kneser_ney import compute_stream_probabilities
*_, (_, probs) = compute_stream_probabilities(*map(np.load, sys.argv[1:3]), *map(int, sys.argv[3:]))
print(-np.log2(probs).sum())
"""


class ProcessResult(NamedTuple):
    output: str
    seconds: float
    peak_megabytes: float


def measure_process(*command, stdin=os.devnull):
    start = time.perf_counter()
    with Path(stdin).open() as input_file, tempfile.NamedTemporaryFile("r") as peak:
        timed_command = ["/usr/bin/time", "-f%M", "-o", peak.name, *map(str, command)]
        process = subprocess.run(
            timed_command, stdin=input_file, capture_output=True, text=True, check=True
        )
        return ProcessResult(process.stdout, time.perf_counter() - start, int(peak.read()) / 1000)


def write_ids(options, directory):
    """Write token ids for both contenders. Return the training and held-out sizes in bytes."""
    sizes = SplitSizes(train_megabytes=190)
    corpus = get_or_store_corpus(
        directory, "", CorpusFiles.from_paths(options.corpus, ReaderOptions()), sizes
    )
    data = train_to_size(
        RELEASED_RECIPES["bpe"], count_pretokens(corpus.train.iter_batches()), options.vocab_size
    ).data
    for name, text in (("train", corpus.train), ("test", corpus.held_out)):
        ids, starts, _ = TextEncoder(text.iter_batches).encode_with(TokeniserFile(data, ""))
        np.save(directory / f"{name}.npy", np.insert(ids, starts, 0))
        with (directory / f"{name}.txt").open("w") as file:
            for document in np.split(ids, starts[1:-1]):
                print(" ".join(map(str, document.tolist())), file=file)
    return corpus.train.size, corpus.held_out.size


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", nargs="+", type=Path)
    parser.add_argument("--vocab-size", type=int, default=128_000)
    parser.add_argument("--order", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        size = options.vocab_size
        order = options.order
        train_bytes, test_bytes = write_ids(options, directory)
        command = sys.executable, "-c", TOKCLAIMS_SCRIPT
        measure_process(
            *command, directory / "test.npy", directory / "test.npy", size, 2
        )  # compile first
        result = measure_process(
            *command, directory / "train.npy", directory / "test.npy", size, order
        )
        model = ["--arpa", directory / "model.arpa", "--vocab_pad", size, "--discount_fallback"]
        build = measure_process(
            "lmplz", "-o", order, "-S", "6G", "-T", name, *model, stdin=directory / "train.txt"
        )
        query = measure_process(
            "query", "-v", "summary", directory / "model.arpa", stdin=directory / "test.txt"
        )
    perplexity, tokens = (
        float(re.search(rf"{label}:\s*(\S+)", query.output)[1])
        for label in ("including OOVs", "Tokens")
    )
    print(f"Order {order} at {size:,}, on {train_bytes:,} bytes, scoring {test_bytes:,}.")
    print("| Contender | Seconds | Peak MB | Bits per byte |\n|---|--:|--:|--:|")
    bits_per_byte = float(result.output) / test_bytes
    print(f"| ours | {result.seconds:.1f} | {result.peak_megabytes:,.0f} | {bits_per_byte:.7f} |")
    peak_megabytes = max(build.peak_megabytes, query.peak_megabytes)
    kenlm_cells = f"{build.seconds:.1f} + {query.seconds:.1f} | {peak_megabytes:,.0f}"
    print(f"| KenLM | {kenlm_cells} | {tokens * math.log2(perplexity) / test_bytes:.7f} |")


if __name__ == "__main__":
    main()
