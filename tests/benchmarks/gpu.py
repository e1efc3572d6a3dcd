"""Times a training step of the profiles' Llamas on a GPU, beside `transformers`' own.

python -m tests.benchmarks.gpu [--only gpu:llama:128000 ...] [--compile] [--peak-tflops 989]

Every contender takes the same random tokens, bfloat16 products, clipping and fused AdamW. The
`transformers` loops upload a block of steps at once and never synchronise inside it.
"""

import argparse
import pkgutil
import statistics
import time
from functools import partial

import numpy as np
import torch

from tests.models import reference
from tokclaims.models.devices import use_device
from tokclaims.models.networks import build_network
from tokclaims.study.profile_files import load_profile
from tokclaims.suite import SUITE_DIRECTORY

BASELINE = "transformers"
BLOCK_TOKENS = 1 << 18
ROUND_COUNT = 3
H100_PEAK_TFLOPS = 989  # dense bfloat16, for the SXM boards of the H100 and the H200


def build_tokclaims_loop(spec, vocab_size, compiled):
    spec = spec.model_copy(update={"compiled": compiled, "precision": "bfloat16"})
    trainer_class = pkgutil.resolve_name(spec.get_trainer_name())
    trainer = trainer_class(spec, build_network(spec, vocab_size, 0).to(spec.device))
    return lambda batches: trainer.run_steps(0, batches) / batches[..., 1:].size


def build_transformers_loop(spec, vocab_size, compiled):
    model = reference.build_model(spec, vocab_size, 0).to(spec.device)
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.95), fused=True)

    def compute_loss(inputs, targets):
        with torch.autocast(spec.device, torch.bfloat16):
            logits = reference.compute_logits(model, inputs).flatten(0, 1)
            return torch.nn.functional.cross_entropy(logits, targets.flatten())

    loss_function = torch.compile(compute_loss, dynamic=False) if compiled else compute_loss

    def run_steps(batches):
        total = 0
        for step, rows in enumerate(torch.as_tensor(batches, device=spec.device)):
            micro_batches = rows.split(spec.micro_batch or spec.batch)
            optimiser.zero_grad()
            for ids in micro_batches:
                loss = loss_function(ids[:, :-1], ids[:, 1:]) / len(micro_batches)
                loss.backward()
                total += loss.detach()
            torch.nn.utils.clip_grad_norm_(model.parameters(), spec.clipping)
            optimiser.param_groups[0]["lr"] = spec.get_learning_rate(step)
            optimiser.step()
        return float(total) / len(batches)

    return run_steps


def measure_seconds(run_steps, batches):
    """Return the time that `batches` take, and their mean loss, whose transfer synchronises."""
    start = time.perf_counter()
    loss = run_steps(batches)
    return time.perf_counter() - start, loss


def compare_contenders(name, contenders, peak_tflops):
    """Time `contenders` in interleaved rounds, after one block of steps that warms them up."""
    profile, model, size = name.split(":")
    vocab_size = int(size)
    spec = load_profile(profile, SUITE_DIRECTORY / "claims/profiles")[1].trained_models[model].spec
    step_count = max(1, BLOCK_TOKENS // (spec.batch * spec.context))
    shape = step_count, spec.batch, spec.context + 1
    batches = np.random.default_rng(0).integers(vocab_size, size=shape)
    loops = {title: build_loop(spec, vocab_size) for title, build_loop in contenders.items()}
    warmups = {title: measure_seconds(loop, batches) for title, loop in loops.items()}
    step_seconds = {title: [] for title in loops}
    for _ in range(ROUND_COUNT):
        for title, loop in loops.items():
            step_seconds[title].append(measure_seconds(loop, batches)[0] / step_count)
    step_flops = spec.estimate_flops(vocab_size) / spec.steps
    for title, rounds in step_seconds.items():
        seconds = statistics.median(rounds)
        cells = [
            f"{seconds * 1000:.1f}",
            f"{(max(rounds) - min(rounds)) * 1000:.1f}",
            f"{statistics.median(step_seconds[BASELINE]) / seconds:.2f}",
            f"{step_flops / seconds / (peak_tflops * 1e12):.1%}",
            "{:.1f} | {:.4f}".format(*warmups[title]),
        ]
        print(f"| {name} | {title} | {' | '.join(cells)} |", flush=True)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--only", nargs="+", default=["gpu:llama:128000"], metavar="PROFILE:MODEL:VOCABULARY"
    )
    parser.add_argument("--compile", action="store_true", help="time compiled transformers too")
    parser.add_argument("--peak-tflops", type=float, default=H100_PEAK_TFLOPS)
    options = parser.parse_args(argv)
    contenders = {BASELINE: partial(build_transformers_loop, compiled=False)}
    if options.compile:
        contenders["transformers, compiled"] = partial(build_transformers_loop, compiled=True)
    contenders["ours"] = partial(build_tokclaims_loop, compiled=False)
    contenders["ours, compiled"] = partial(build_tokclaims_loop, compiled=True)
    with use_device("cuda"):
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
        print("| Model | Loop | Step, ms | Range, ms | Speed-up | Of peak | Warm-up, s | Nats |")
        print("|---|---|--:|--:|--:|--:|--:|--:|")
        for name in options.only:
            compare_contenders(name, contenders, options.peak_tflops)


if __name__ == "__main__":
    main()
