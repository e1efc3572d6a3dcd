"""The output layer and its cross-entropy as one operation, a few rows at a time.

The logits are by far the largest tensor of a step. In chunks they stay in the processor's cache,
and their gradient (softmax minus one-hot) is used at once, so autograd never holds them.
"""

from typing import Any

import torch
from torch import Tensor

from tokclaims.models.kernels.linear import compute_weight_gradient, linear_forward


def _split_into_chunks(states: Tensor, targets: Tensor) -> list[tuple[Tensor, Tensor]]:
    chunk_rows = 256 if states.is_cpu else 2048
    return list(zip(states.split(chunk_rows), targets.split(chunk_rows), strict=True))


def compute_chunked_nll(
    states: Tensor, targets: Tensor, weight: Tensor, bias: Tensor | None
) -> Tensor:
    """Return the negative log-likelihood of each of `targets` in float32, without gradients.

    Shapes: `states` (tokens, hidden), `targets` (tokens,), `weight` (vocab, hidden) and
    `bias` (vocab,).
    """
    nats = []
    for chunk, chunk_targets in _split_into_chunks(states, targets):
        logits = linear_forward(chunk, weight, bias).float()
        nats.append(-logits.log_softmax(1).gather(1, chunk_targets[:, None]))
    return torch.cat(nats)[:, 0]


class ChunkedCrossEntropy(torch.autograd.Function):
    """The sum of `compute_chunked_nll`, with gradients."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, targets: Tensor, weight: Tensor, bias: Tensor | None
    ) -> Tensor:
        target_probs = []
        grad_states = []
        grad_weight = None
        grad_bias = []
        for chunk, chunk_targets in _split_into_chunks(states, targets):
            grad_logits = linear_forward(chunk, weight, bias).softmax(1)
            # Indexing, because `scatter_` copies all of a bfloat16 tensor to float32 and back.
            target_indices = (
                torch.arange(len(chunk_targets), device=chunk_targets.device),
                chunk_targets,
            )
            target_probs.append(grad_logits[target_indices])
            grad_logits[target_indices] = target_probs[-1] - 1
            grad_states.append(linear_forward(grad_logits, weight.T))
            grad_weight = compute_weight_gradient(grad_logits, chunk, grad_weight)
            if bias is not None:
                grad_bias.append(grad_logits.sum(0))
        total_grad_bias = sum(grad_bias) if grad_bias else None
        ctx.save_for_backward(torch.cat(grad_states), grad_weight, total_grad_bias)
        return -torch.cat(target_probs).float().log().sum()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, bias = (
            grad if grad is None else grad * scale for grad in ctx.saved_tensors
        )
        return states, None, weight, bias
