"""Times our trainers and Table 1 beside their peers, on the same input and with equal threads.

python -m tests.benchmarks CORPUS... --held-out PATH... [--only bpe unigram table1 commands]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import unicodedata
from pathlib import Path

from tests.texts import RELEASED_RECIPES, read_batches, train_to_size
from tokclaims.data.documents import iter_document_batches
from tokclaims.data.pretokens.alphabet import to_byte_level
from tokclaims.data.pretokens.counts import count_pretokens
from tokclaims.machine import get_thread_count

MAX_SECONDS_TO_REPEAT = 30  # anything slower runs once


def write_inputs(directory, options):
    """Write the text in each contender's input format, in NFC because some do not normalise."""
    for name, paths in (("held-out", options.held_out), ("train", options.corpus)):
        batches = (batch.to_pylist() for batch in read_batches(paths))
        texts = [unicodedata.normalize("NFC", text) for batch in batches for text in batch]
        (directory / f"{name}.json").write_text(json.dumps(texts))
        pretokens = count_pretokens(iter_document_batches(map(str.encode, texts)))
        table = "".join(
            f"{to_byte_level(pretoken)}\t{n}\n" for pretoken, n in pretokens.as_dict().items()
        )
        (directory / f"{name}-counts.tsv".removeprefix("train-")).write_text(table, "utf-8")
        if name == "held-out":
            (directory / "held-out.jsonl").write_text(
                "".join(json.dumps({"text": t}) + "\n" for t in texts)
            )
        print(
            f"{name}: {pretokens.raw_bytes / 1e6:.1f} MB, {len(pretokens.counts):,} distinct "
            "pretokens\n"
        )
    (directory / "train.txt").write_text("\n".join(texts), "utf-8")
    (directory / "counts").write_bytes(pretokens.to_bytes())
    if "table1" in options.only:
        (directory / "table1").mkdir()
        (directory / "table1" / "warm.txt").write_text("load the kernels")
        for method in ("bpe", "bottomupll", "topdowncomp", "unigramlm"):
            for size in (8_000, 32_000, 128_000):
                (directory / "table1" / f"{method}-{size}.json").write_bytes(
                    train_to_size(RELEASED_RECIPES[method], pretokens, size).data
                )


def compare_contenders(title, names, directory, size, options):
    """Print a row for each of `names`. Runs are interleaved, so load affects all equally."""
    runs = {name: [] for name in names}
    for _ in range(options.repeats):
        for name, results in runs.items():
            if not results or results[0]["seconds"] < MAX_SECONDS_TO_REPEAT:
                command = [
                    sys.executable,
                    "-m",
                    "tests.benchmarks.contenders",
                    name,
                    directory,
                    str(size),
                ]
                start_time = time.time()
                run = json.loads(
                    subprocess.run(command, check=True, capture_output=True).stdout.splitlines()[-1]
                )
                results.append(run | {"process": run["finished"] - start_time})
    baseline_seconds = statistics.median(run["seconds"] for run in runs[names[0]])
    for name, results in runs.items():
        seconds, process, megabytes = (
            statistics.median(r[key] for r in results)
            for key in ("seconds", "process", "megabytes")
        )
        figures = (
            f"{seconds:.2f} | {seconds / baseline_seconds:.2f} | {process:.2f} | {megabytes:.0f}"
        )
        print(f"| {title} | {name} | {figures} | {results[0]['result']} |", flush=True)


def time_commands(directory, options):
    """Time commands as separate processes. The first `train` of each search compiles."""
    text = (directory / "train.txt").read_text("utf-8")
    (directory / "small.txt").write_text(text.encode()[:1_000_000].decode(errors="ignore"), "utf-8")
    environment = os.environ | {"TOKCLAIMS_CACHE": str(directory / "cache")}

    def time_command(title, arguments, repeats=options.repeats):
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "tokclaims", *arguments],
                check=True,
                capture_output=True,
                cwd=directory,
                env=environment,
            )
            times.append(time.perf_counter() - start)
        print(
            f"| {title} | tokclaims {arguments[0]} | | | {statistics.median(times):.2f} | | |",
            flush=True,
        )

    time_command("help", ["--help"])
    for method in ("bpe", "unigramlm"):
        arguments = ["train", method, "small.txt", "--vocab-size", "2000", "-o", "small.json"]
        time_command(f"{method} on 1 MB, compiling", arguments, 1)
        time_command(f"{method} on 1 MB", arguments)
    environment["TOKCLAIMS_CACHE"] = str(directory / "cold")
    time_command("the default study, cold", ["run", "--accept"], 1)
    time_command("the default study, warm", ["run"])
    time_command("its gate", ["gate", "reports/quick/verdicts.json"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    groups = ["bpe", "unigram", "table1", "commands"]
    parser.add_argument("corpus", nargs="+", type=Path)
    parser.add_argument("--held-out", nargs="+", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=groups, default=groups)
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=[32_000, 128_000], help="UnigramLM takes the first"
    )
    parser.add_argument("--without", nargs="+", default=[], metavar="CONTENDER")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    os.environ["RAYON_NUM_THREADS"] = os.environ["TOKCLAIMS_THREADS"] = str(get_thread_count())
    comparisons = []
    if "bpe" in options.only:
        in_memory_names = ["bpe/memory", "tokenizers-bpe", "rustbpe", "gigatoken"]
        in_memory_names += ["bottomupll/memory", "bottomupll-approx/memory"]
        for size in options.sizes:
            comparisons += [
                (f"{size:,}, from memory", in_memory_names, size),
                (f"{size:,}, from a file", ["bpe/file", "gigabpe"], size),
            ]
    if "unigram" in options.only:
        names = ["unigramlm/counts", "sentencepiece", "topdowncomp/counts", "tokenizers-unigram"]
        comparisons.append((f"{options.sizes[0]:,}, top-down", names, options.sizes[0]))
    if "table1" in options.only:
        comparisons.append(("Table 1, 12 files", ["table1", "tokenizers-table1"], 0))
    with tempfile.TemporaryDirectory() as name:
        write_inputs(Path(name), options)
        print(
            f"| Work, on {get_thread_count()} threads | Contender | Seconds | Against the first "
            "| Whole process | Peak MB | Result |"
        )
        print("|---|---|--:|--:|--:|--:|---|")
        for title, names, size in comparisons:
            compare_contenders(
                title, [n for n in names if n not in options.without], name, size, options
            )
        if "commands" in options.only:
            time_commands(Path(name), options)


main()
