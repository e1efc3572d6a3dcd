"""Times our training and scoring beside the reference, on equal cores, and checks they agree.

python -m tests.benchmarks.models CORPUS.parquet... [--blimp BLiMP.zip] [--only gru llama gpt2]
"""

import argparse
import json
import multiprocessing
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pyarrow.parquet
import torch

from tests.models import reference
from tests.models.examples import (
    encode_shards,
    encode_texts,
    make_gru_spec,
    make_llama_spec,
    train_library_bpe,
)
from tokclaims.data.sources.hub_models import locate_checkpoint
from tokclaims.metrics.intrinsic import compute_bits_per_byte
from tokclaims.models.kernels.linear import HAS_FAST_BFLOAT16
from tokclaims.models.networks import load_network
from tokclaims.models.pretrained import CHECKPOINT_FILE_PATTERNS, load_pretrained
from tokclaims.models.scoring import score_documents, score_pairs
from tokclaims.models.scoring_settings import Scoring
from tokclaims.models.training import train_network

GPT2 = "openai-community/gpt2"


def time_call(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def init_worker(spec, shards, ready):
    """Warm up a worker, so that import time is excluded from the timing."""
    torch.set_num_threads(1)
    train_network(spec, shards, 0)
    ready.wait()


def compare_training(name, specs, tokeniser, documents, runs, cores):
    """Time `cores` one-thread processes, as in a study, against a reference on `cores` threads."""
    held_out = [document[:1000] for document in documents[:5]]
    shards = encode_shards(specs[0], tokeniser, [documents[5:]])
    sizes = [len(document.encode()) for document in held_out]
    scoring = Scoring(window=128, stride=64)
    seeds = range(runs)
    warmup_spec = specs[0].model_copy(update={"steps": 2})
    reference.train_model(warmup_spec, shards, 0)
    reference_seconds, models = time_call(
        lambda: [reference.train_model(specs[0], shards, s)[0] for s in seeds]
    )
    expected = [
        reference.compute_document_nlls(model, tokeniser, held_out, scoring) for model in models
    ]

    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(
        cores, spawn, init_worker, (warmup_spec, shards, spawn.Barrier(cores))
    ) as pool:
        list(pool.map(abs, range(cores)))
        for spec in specs:
            job = partial(train_network, spec, shards)
            seconds, results = time_call(lambda job=job: list(pool.map(job, seeds)))
            models = [load_network(spec, tokeniser.get_vocab_size(), run.data) for run in results]
            nats = [
                score_documents(model, encode_texts(tokeniser, held_out), scoring)
                for model in models
            ]
            speed = sum(run.tokens for run in results) / seconds
            title = f"{name}, {spec.precision}, {runs} x {spec.steps} steps ({speed:,.0f} tokens/s)"
            yield title, reference_seconds, seconds, describe_agreement(nats, expected, sizes)


def describe_agreement(actual, expected, sizes):
    gaps = [compute_bits_per_byte(gap, sizes) for gap in np.subtract(actual, expected)]
    return f"within {np.abs(gaps).max():.0e} bits per byte"


def compare_gru_training(documents, options):
    spec = make_gru_spec(
        hidden=256, context=128, batch=16, chunk_bytes=90, steps=options.steps, rate=3e-3
    )
    return compare_training(
        "GRU",
        [spec],
        train_library_bpe(documents, 1026),
        documents=documents,
        runs=options.runs,
        cores=options.cores,
    )


def compare_llama_training(documents, options):
    sizes = {"hidden": 128, "intermediate": 352, "heads": 2, "kv_heads": 2, "context": 128}
    run = {"batch": 8, "steps": options.steps, "rate": 1e-3}
    specs = [make_llama_spec(**sizes, **run)]
    if HAS_FAST_BFLOAT16:
        specs.append(make_llama_spec(**sizes, **run, precision="bfloat16"))
    return compare_training(
        "Llama",
        specs,
        train_library_bpe(documents, 8000),
        documents=documents,
        runs=options.cores,
        cores=options.cores,
    )


def compare_gpt2_scoring(documents, options):
    import transformers

    model, tokeniser, end_of_text = load_pretrained(
        locate_checkpoint(GPT2, None, CHECKPOINT_FILE_PATTERNS, download=True)
    )
    reference_model = transformers.AutoModelForCausalLM.from_pretrained(GPT2)
    texts = [text[:8000] for text in documents[:6]]
    scoring = Scoring(window=1024, stride=256)
    sizes = [len(text.encode()) for text in texts]
    reference.compute_document_nlls(
        reference_model, tokeniser, ["Reads the weights from disk."], scoring
    )
    reference_seconds, expected = time_call(
        lambda: reference.compute_document_nlls(
            reference_model, tokeniser, texts, scoring, end_of_text
        )
    )
    seconds, nats = time_call(
        lambda: score_documents(model, encode_texts(tokeniser, texts), scoring)
    )
    yield (
        f"GPT-2, {sum(sizes):,} bytes",
        reference_seconds,
        seconds,
        describe_agreement([nats], [expected], sizes),
    )

    if options.blimp:
        with zipfile.ZipFile(options.blimp) as archive:
            names = [n for n in archive.namelist() if n.startswith("data/") and n.endswith("jsonl")]
            pairs = [json.loads(archive.read(name).splitlines()[0]) for name in sorted(names)]
        good, bad = ([pair[f"sentence_{side}"] for pair in pairs] for side in ("good", "bad"))
        reference_seconds, margins = time_call(
            lambda: reference.compute_pair_margins(
                reference_model, tokeniser, good, bad, end_of_text
            )
        )
        seconds, is_correct = time_call(
            lambda: score_pairs(model, encode_texts(tokeniser, good + bad))
        )
        mismatch_count = sum(
            (is_correct[name] != (margin > 0)).sum() for name, margin in margins.items()
        )
        yield (
            f"GPT-2, {len(pairs)} BLiMP pairs",
            reference_seconds,
            seconds,
            f"{mismatch_count} decisions differ",
        )


BENCHMARKS = {
    "gru": compare_gru_training,
    "llama": compare_llama_training,
    "gpt2": compare_gpt2_scoring,
}


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", nargs="+", help="Parquet files with a text column")
    parser.add_argument("--blimp", help="BLiMP.zip, to time minimal pairs as well")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--cores", type=int, default=torch.get_num_threads())
    parser.add_argument("--runs", type=int, default=4, help="GRU runs; the diagnostic has 20")
    parser.add_argument("--steps", type=int, default=160, help="of each training run")
    options = parser.parse_args(argv)
    torch.set_num_threads(options.cores)
    texts = pyarrow.parquet.read_table(options.corpus, columns=["text"])["text"]
    documents = texts[:500].to_pylist()

    print(f"| Work on {options.cores} cores | Plain loop | Ours | Speed-up | Agreement |")
    print("|---|---|---|---|---|")
    for name in options.only:
        for title, reference_seconds, seconds, agreement in BENCHMARKS[name](documents, options):
            speedup = reference_seconds / seconds
            times = f"{reference_seconds:.1f} s | {seconds:.1f} s | {speedup:.2f}x"
            print(f"| {title} | {times} | {agreement} |", flush=True)


if __name__ == "__main__":
    main()
