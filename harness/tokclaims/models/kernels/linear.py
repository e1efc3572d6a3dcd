"""Matrix products that compute bfloat16 in float32 on CPUs where torch's bfloat16 is slow."""

from typing import Any

import torch
from torch import Tensor, nn

# On x86, torch has optimised bfloat16 products with AVX-512.
HAS_FAST_BFLOAT16 = torch.backends.cpu.get_cpu_capability() == "AVX512"


def needs_upcast(inputs: Tensor) -> bool:
    """Return whether multiplying in float32 and rounding the result is faster for `inputs`."""
    return not HAS_FAST_BFLOAT16 and inputs.is_cpu and inputs.dtype == torch.bfloat16


def linear_forward(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `inputs @ weight.T + bias`, for use outside autograd."""
    if needs_upcast(inputs):
        bias = None if bias is None else bias.float()
        return nn.functional.linear(inputs.float(), weight.float(), bias).bfloat16()
    return nn.functional.linear(inputs, weight, bias)


def compute_weight_gradient(
    grad_output: Tensor, inputs: Tensor, total: Tensor | None = None
) -> Tensor:
    """Return `grad_output.T @ inputs`, accumulated in place into `total` unless that is None."""
    if needs_upcast(inputs):
        gradient = linear_forward(inputs.T, grad_output.T).T
        return gradient if total is None else total.add_(gradient)
    return grad_output.T @ inputs if total is None else total.addmm_(grad_output.T, inputs)


class _UpcastLinearFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return linear_forward(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        inputs, weight = ctx.saved_tensors
        grad_rows = grad_output.flatten(0, -2)
        grad_bias = grad_rows.sum(0) if ctx.needs_input_grad[2] else None
        grad_weight = compute_weight_gradient(grad_rows, inputs.flatten(0, -2))
        return linear_forward(grad_output, weight.T), grad_weight, grad_bias


def apply_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Return `linear_forward` of the arguments, with autograd support."""
    if needs_upcast(inputs):
        return _UpcastLinearFunction.apply(inputs, weight, bias)
    return nn.functional.linear(inputs, weight, bias)


class Linear(nn.Module):
    """A replacement for `nn.Linear` that reuses `weight` and `bias`, preserving names and ties."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = weight
        self.bias = bias

    def forward(self, inputs: Tensor) -> Tensor:
        return apply_linear(inputs, self.weight, self.bias)
