"""The output layer and its cross-entropy, with one elementwise pass over the logits.

A softmax reads the logits for their maximum before it can exponentiate them. Here the target's
logit replaces the maximum, so each exponential is the odds of a token against the target. For the
probabilities (0.25, 0.5, 0.25) and target 0, the other tokens have the odds 2 and 1, which total 3:

    loss               log(1 + 3)
    logit gradients    (-3, 2, 1) / (1 + 3)

The division is applied to the hidden states, which are far smaller than the logits. The odds
overflow where a token's loss exceeds about 80 nats, and the loss is then infinite.
"""

from typing import Any

import torch
from torch import Tensor

from tokclaims.models.kernels.linear import compute_weight_gradient, linear_forward
lazy from tokclaims.models.kernels.fused_odds import compute_fused_odds


@torch.compile(dynamic=False)
def compute_odds(states: Tensor, targets: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return the odds, (tokens, vocab) with 0 at `targets`, and their float32 totals, (tokens,).

    Shapes: `states` (tokens, hidden), `targets` (tokens,) and `weight` (vocab, hidden).
    """
    logits = linear_forward(states, weight)
    odds = (logits.float() - logits.gather(1, targets[:, None]).float()).exp()
    is_target = torch.arange(len(weight), device=weight.device) == targets[:, None]
    odds = odds.masked_fill(is_target, 0).to(states.dtype)
    return odds, odds.sum(1, dtype=torch.float32)


class OddsCrossEntropy(torch.autograd.Function):
    """The summed negative log-likelihood of `targets` in nats. Shapes are as in `compute_odds`."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, targets: Tensor, weight: Tensor) -> Tensor:
        is_fused = states.is_cuda and states.dtype == torch.bfloat16
        compute = compute_fused_odds if is_fused else compute_odds
        odds, totals = compute(states.detach(), targets, weight.detach())
        odds[torch.arange(len(targets), device=targets.device), targets] = -totals.to(odds.dtype)
        ctx.save_for_backward(states, weight, odds, totals)
        return totals.log1p().sum()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None, Tensor]:
        states, weight, odds, totals = ctx.saved_tensors
        row_scales = (scale / (1 + totals))[:, None]
        grad_states = (linear_forward(odds, weight.T) * row_scales).to(states.dtype)
        grad_weight = compute_weight_gradient(odds, (states * row_scales).to(states.dtype))
        return grad_states, None, grad_weight
