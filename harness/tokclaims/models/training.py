"""One training loop for every architecture, budget and device."""

import itertools
import math
import pkgutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import nn

from tokclaims.models import checkpoints
from tokclaims.models.allocator import retain_freed_memory
from tokclaims.models.batches import collate_batch
from tokclaims.models.family import LossPoint, TrainedModel
from tokclaims.models.networks import Network, build_network, dump_weights
from tokclaims.models.neural import NeuralFamily
from tokclaims.models.token_ids import TokenIds
from tokclaims.models.training_rows import DataLoaderState, iter_training_rows

CHECKPOINT_SECONDS = 60.0
MAX_CHECKPOINT_TIME_FRACTION = 0.05  # of a run's time, at most: a large model is saved less often
LOSS_CURVE_POINT_COUNT = 50


class TrainerState(BaseModel):
    """The part of a checkpoint that is not tensors."""

    step: int = 0
    loader_state: DataLoaderState = DataLoaderState()
    tokens: int = 0
    text_bytes: float = 0.0
    epochs: float = 0.0
    recent_nats: float = 0.0  # total loss since the last of `losses`
    losses: list[LossPoint] = []

    def record_loss_point(self) -> None:
        recent_tokens = self.tokens - (self.losses[-1].tokens if self.losses else 0)
        point = LossPoint(
            step=self.step,
            tokens=self.tokens,
            text_bytes=round(self.text_bytes),
            nats=self.recent_nats / recent_tokens,
        )
        self.losses.append(point)
        self.recent_nats = 0.0


def build_parameter_groups(spec: NeuralFamily, model: Network) -> list[dict[str, Any]]:
    """Group the parameters of `model` by weight decay. Biases and norms have none."""
    embeddings = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    parameters_by_decay: dict[float, list[nn.Parameter]] = {}
    for parameter in model.parameters():
        decay = spec.weight_decay if parameter.ndim > 1 else 0.0
        if parameter in embeddings and spec.embedding_weight_decay is not None:
            decay = spec.embedding_weight_decay
        parameters_by_decay.setdefault(decay, []).append(parameter)
    return [
        {"params": parameters, "weight_decay": decay}
        for decay, parameters in parameters_by_decay.items()
    ]


class Trainer:
    """AdamW on float32 weights, with gradients from a working copy in the spec's precision."""

    max_block_steps = 1  # the most steps in one call of `run_steps`

    def __init__(self, spec: NeuralFamily, model: Network) -> None:
        retain_freed_memory()
        self.spec = spec
        self.working_model = model.to_precision(spec.precision)
        self.micro_batch_size = spec.micro_batch or spec.batch
        self.master_weights = list(model.parameters())
        self.working_weights = list(self.working_model.parameters())
        groups = build_parameter_groups(spec, model)
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=True)

    def compute_gradients(self, rows: Sequence[np.ndarray]) -> float:
        """Set the gradients of the mean loss per token of `rows`, and return the total nats.

        The micro-batch is halved until it fits in the GPU, which changes nothing but rounding.
        """
        while self.micro_batch_size > 1:
            with suppress(torch.OutOfMemoryError):
                return self._accumulate_gradients(rows)
            self.micro_batch_size //= 2
            self.working_model.zero_grad()
        return self._accumulate_gradients(rows)

    def _accumulate_gradients(self, rows: Sequence[np.ndarray]) -> float:
        weight_pairs = []
        if self.spec.precision != "float32":
            weight_pairs = list(zip(self.master_weights, self.working_weights, strict=True))
        for master, working in weight_pairs:
            working.detach().copy_(master.detach())
        self.optimiser.zero_grad()
        token_count = sum(len(ids) - 1 for ids in rows)
        nats = []
        for start in range(0, len(rows), self.micro_batch_size):
            micro_batch = rows[start : start + self.micro_batch_size]
            batch = collate_batch(micro_batch, [0] * len(micro_batch), self.working_model.device)
            loss = self.working_model.compute_loss(batch)
            (loss / token_count).backward()
            nats.append(loss.detach())
            # Micro-batches add up in float32, where a small gradient is not rounded away.
            for master, working in weight_pairs:
                if (gradient := working.grad) is not None:
                    total = master.grad
                    master.grad = gradient.float() if total is None else total.add_(gradient)
                    working.grad = None
        return float(sum(nats))

    def run_step(self, step: int, rows: Sequence[np.ndarray]) -> float:
        """Apply one update and return its total nats. Divergence raises `FloatingPointError`."""
        nats = self.compute_gradients(rows)
        norm = torch.nn.utils.clip_grad_norm_(self.master_weights, self.spec.clipping)
        self.check_finite(step, nats + float(norm))
        for group in self.optimiser.param_groups:
            group["lr"] = self.spec.get_learning_rate(step)
        self.optimiser.step()
        return nats

    def run_steps(self, first_step: int, batches: Sequence[Sequence[np.ndarray]]) -> float:
        """Apply one update for each of `batches`, and return their total nats."""
        return sum(self.run_step(step, rows) for step, rows in enumerate(batches, first_step))

    def check_finite(self, step: int, value: float) -> None:
        if not math.isfinite(value):
            raise FloatingPointError(
                f"Training diverged at step {step + 1} of {self.spec.steps}: "
                f"lower rate ({self.spec.rate:g}) or raise warmup_steps."
            )


def train_network(
    spec: NeuralFamily, shards: Sequence[TokenIds], seed: int, checkpoint: Path | None = None
) -> TrainedModel:
    """Train one model on `shards`, of which there is at least one.

    A run resumes from `checkpoint` and rewrites it every minute or so. The path must be unique
    to `shards`. The caller deletes the file once the result is safely stored.
    """
    model = build_network(spec, shards[0].vocab_size, seed)
    if spec.has_unigram_output_bias():
        counts = np.ones(model.vocab_size)
        for row in iter_training_rows(spec, shards, seed=seed, start=DataLoaderState()):
            np.add.at(counts, row.ids[1:], 1)
        model.output.bias.detach().copy_(torch.from_numpy(np.log(counts / counts.sum())))
    trainer: Trainer = pkgutil.resolve_name(spec.get_trainer_name())(spec, model.to(spec.device))
    state = TrainerState()
    run_id = f"{spec.model_dump_json()} {seed} {len(shards)} {model.vocab_size}"
    if checkpoint:
        saved_state = checkpoints.restore_checkpoint(checkpoint, run_id, trainer.optimiser)
        state = TrainerState.model_validate_json(saved_state) if saved_state else state

    stream = iter_training_rows(spec, shards, seed=seed, start=state.loader_state)
    steps_per_loss_point = math.ceil(spec.steps / LOSS_CURVE_POINT_COUNT)
    next_save_time = time.monotonic() + CHECKPOINT_SECONDS
    while state.step < spec.steps:
        step_count = min(
            trainer.max_block_steps,
            steps_per_loss_point - state.step % steps_per_loss_point,
            spec.steps - state.step,
        )
        rows = list(itertools.islice(stream, step_count * spec.batch))
        batches = list(itertools.batched((row.ids for row in rows), spec.batch, strict=True))
        state.recent_nats += trainer.run_steps(state.step, batches)
        state.step += step_count
        state.tokens += sum(len(row.ids) - 1 for row in rows)
        state.text_bytes += sum(row.text_bytes for row in rows)
        state.loader_state = rows[-1].loader_state
        state.epochs = rows[-1].epochs
        if state.step % steps_per_loss_point == 0 or state.step == spec.steps:
            state.record_loss_point()
        if checkpoint and (now := time.monotonic()) >= next_save_time:
            checkpoints.save_checkpoint(
                checkpoint, run_id, progress=state.model_dump_json(), optimiser=trainer.optimiser
            )
            min_interval = (time.monotonic() - now) / MAX_CHECKPOINT_TIME_FRACTION
            next_save_time = now + max(CHECKPOINT_SECONDS, min_interval)
    return TrainedModel(
        data=dump_weights(model),
        losses=tuple(state.losses),
        tokens=state.tokens,
        epochs=state.epochs,
    )
