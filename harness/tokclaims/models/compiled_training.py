"""The Llama's step for a GPU: compiled layers, and one synchronisation for a block of steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tokclaims.models.kernels.odds_cross_entropy import OddsCrossEntropy
from tokclaims.models.neural import NeuralFamily
from tokclaims.models.training import Trainer
from tokclaims.models.transformer import Transformer

MAX_BLOCK_TOKENS = 1 << 20


class CompiledTrainer(Trainer):
    """The updates of `Trainer`, within rounding, for rows that all have `context` + 1 tokens."""

    def __init__(self, spec: NeuralFamily, model: Transformer) -> None:
        super().__init__(spec, model)
        self.max_block_steps = max(1, MAX_BLOCK_TOKENS // (spec.batch * spec.context))
        # The layers share one compiled graph, so compilation time does not grow with depth.
        body: Any = self.working_model.body
        for module in (*body.layers, body.norm):
            module.compile(dynamic=False)
        self.master_gradients = [torch.zeros_like(weight) for weight in self.master_weights]

    def _accumulate_gradients(self, rows: Any) -> Any:
        """Take `rows` as a tensor on the device, and return their total nats as another."""
        if self.spec.precision != "float32":
            with torch.no_grad():
                torch._foreach_copy_(tuple(self.working_weights), tuple(self.master_weights))
        token_count = rows[:, 1:].numel()
        nats: list[Tensor] = []
        for ids in rows.split(self.micro_batch_size):
            states = self.working_model.compute_hidden_states(ids[:, :-1]).flatten(0, 1)
            weight = self.working_model.output.weight
            loss = OddsCrossEntropy.apply(states, ids[:, 1:].flatten(), weight)
            gradients = torch.autograd.grad(loss / token_count, self.working_weights)
            accumulate = torch._foreach_add_ if nats else torch._foreach_copy_
            accumulate(self.master_gradients, gradients)
            nats.append(loss.detach())
        for master, gradient in zip(self.master_weights, self.master_gradients, strict=True):
            master.grad = gradient
        return sum(nats)

    def run_step(self, step: int, rows: Sequence[np.ndarray]) -> float:
        return self.run_steps(step, [rows])

    def run_steps(self, first_step: int, batches: Sequence[Sequence[np.ndarray]]) -> float:
        """Upload `batches` at once, and check for divergence only after the last of them."""
        block = torch.as_tensor(np.array(batches, np.int64), device=self.working_model.device)
        statistics = [self._queue_step(step, rows) for step, rows in enumerate(block, first_step)]
        total_nats = 0.0
        for step, (nats, norm) in enumerate(torch.stack(statistics).tolist(), first_step):
            self.check_finite(step, nats + norm)
            total_nats += nats
        return total_nats

    def _queue_step(self, step: int, rows: Any) -> Tensor:
        """Queue one update on the device, and return its total nats and its gradient norm."""
        nats: Any = self.compute_gradients(rows)
        norm = torch.nn.utils.clip_grad_norm_(self.master_weights, self.spec.clipping)
        for group in self.optimiser.param_groups:
            group["lr"] = self.spec.get_learning_rate(step)
        self.optimiser.step()
        return torch.stack([nats, norm])
