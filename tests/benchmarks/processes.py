"""Whole processes beside their peers, from start-up to the result. It downloads GPT-2's file.

python -m tests.benchmarks.processes CORPUS [--large TEXT.jsonl] [--only gpt4 small gpt2 own first]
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
from typing import NamedTuple

from tests.texts import read_batches
from tokclaims.data.pretokens.config import PATTERNS
from tokclaims.machine import get_thread_count

TOKCLAIMS_COMMAND = [Path(sys.executable).with_name("tokclaims")]
PEER_COMMAND = [sys.executable, Path(__file__).with_name("peers.py")]
MAX_SECONDS_TO_REPEAT = 20  # anything slower runs once


def write_inputs(corpus, directory):
    """Write the first 15 and 200 MB of `corpus` in NFC, since not every contender normalises."""
    texts = []
    sizes = [0]
    for text in (text for batch in read_batches([corpus]) for text in batch.to_pylist()):
        if sizes[-1] < 200e6:
            texts.append(unicodedata.normalize("NFC", text))
            sizes.append(sizes[-1] + len(text.encode()))
    (directory / "small.txt").write_text("\n".join(texts[: sum(n < 15e6 for n in sizes)]), "utf-8")
    (directory / "text.txt").write_text("\n".join(texts), "utf-8")
    lines = (json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
    (directory / "text.jsonl").write_text("".join(lines), "utf-8")


class Timing(NamedTuple):
    seconds: float
    token_count: int | str  # empty for a command that counts no tokens


def time_process(command, directory, **overrides):
    defaults = {"RAYON_NUM_THREADS": str(get_thread_count()), "PYTHONPATH": str(Path.cwd())}
    environment = os.environ | defaults | overrides
    start = time.perf_counter()
    output = subprocess.check_output(command, cwd=directory, env=environment, text=True).strip()
    seconds = time.perf_counter() - start
    if output.startswith("["):  # from `tokclaims measure --json`
        return Timing(seconds, json.loads(output)[0]["tokens"])
    return Timing(seconds, output if output.isdigit() else "")


def compare_contenders(title, commands, directory, repeats):
    """Time `commands` in interleaved runs, after one run of ours to compile its kernels."""
    time_process(commands["ours"], directory)
    runs = {name: [] for name in commands}
    for _ in range(repeats):
        for name, timings in runs.items():
            if not timings or timings[0].seconds < MAX_SECONDS_TO_REPEAT:
                timings.append(time_process(commands[name], directory))
    medians = {
        name: statistics.median(run.seconds for run in timings) for name, timings in runs.items()
    }
    for name, seconds in medians.items():
        ratio = seconds / medians["ours"]
        token_count = runs[name][0].token_count
        print(f"| {title} | {name} | {seconds:.2f} | {ratio:.2f} | {token_count} |", flush=True)


def build_train_command(method, path, *options):
    return [
        *TOKCLAIMS_COMMAND,
        "train",
        method,
        path,
        "--vocab-size",
        "32000",
        "-o",
        f"{method}.json",
        *options,
    ]


def build_measure_commands(file, path):
    return {
        "ours": [*TOKCLAIMS_COMMAND, "measure", file, "--corpus", path, "--json"],
        "gigatoken": [*PEER_COMMAND, "count_gigatoken_tokens", file, path],
    }


def iter_comparisons(options):
    if "gpt4" in options.only:
        peers = {
            n: [*PEER_COMMAND, f"train_{n}", "text.txt", "32000", PATTERNS["gpt4"]]
            for n in ("rustbpe", "library_bpe")
        }
        yield (
            "BPE with gpt4, 200 MB",
            {"ours": build_train_command("bpe", "text.txt", "--pattern", "gpt4")} | peers,
        )
    if "small" in options.only:
        for method, peer in (("bpe", "gigabpe"), ("unigramlm", "sentencepiece")):
            peer_command = [*PEER_COMMAND, f"train_{peer}", "small.txt", "32000"]
            yield (
                f"{method}, 15 MB",
                {"ours": build_train_command(method, "small.txt"), peer: peer_command},
            )
    if "gpt2" in options.only:
        from huggingface_hub import hf_hub_download

        file = hf_hub_download("openai-community/gpt2", "tokenizer.json")
        library = {"library": [*PEER_COMMAND, "count_library_tokens", file, "text.jsonl"]}
        yield "measuring GPT-2's file, 200 MB", build_measure_commands(file, "text.jsonl") | library
    if "own" in options.only and options.large:
        yield "measuring our own file", build_measure_commands("own.json", options.large.absolute())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    groups = ["gpt4", "small", "gpt2", "own", "first"]
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--large", type=Path, help="JSON Lines to measure our own file on")
    parser.add_argument("--only", nargs="+", choices=groups, default=groups)
    parser.add_argument("--without", nargs="+", default=[], metavar="CONTENDER")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_inputs(options.corpus, directory := Path(name))
        time_process(build_train_command("bpe", "text.txt", "-o", "own.json"), directory)
        thread_count = get_thread_count()
        print(f"| Work, on {thread_count} threads | Contender | Seconds | Against ours | Tokens |")
        print("|---|---|--:|--:|--:|")
        for title, commands in iter_comparisons(options):
            commands = {n: command for n, command in commands.items() if n not in options.without}
            compare_contenders(title, commands, directory, options.repeats)
        for n in range(options.repeats if "first" in options.only else 0):
            seconds, _ = time_process(
                build_train_command("bpe", "small.txt"), directory, TOKCLAIMS_CACHE=f"{name}/{n}"
            )
            print(f"| the first run, 15 MB | ours | {seconds:.2f} | | |", flush=True)


if __name__ == "__main__":
    main()
