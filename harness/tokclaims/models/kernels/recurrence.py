"""`nn.GRU`'s arithmetic, rearranged for a CPU.

Torch takes the gradient of the recurrent weights one position at a time, as small products that are
then summed. Here only the state passes through the loop, and the rest is one large product.
Tokens are packed position by position, from the longest row, so that little padding is computed.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tokclaims.models.batches import Batch
from tokclaims.models.kernels.linear import (
    apply_linear,
    compute_weight_gradient,
    linear_forward,
)
from tokclaims.models.networks import Network

# Torch compiles a bfloat16 product for each new shape, so sizes are rounded up to multiples.
_ROW_COUNT_MULTIPLE = 4
_TOKEN_COUNT_MULTIPLE = 16


class GruNetwork(Network):
    cpu_batch_token_count = 4096  # positions are sequential, so efficiency needs many rows

    def __init__(self, hidden: int, layers: int, vocab_size: int) -> None:
        super().__init__()
        self.vocab_size = vocab_size
        self.embedding = nn.Embedding(vocab_size, hidden)
        self.body = nn.GRU(hidden, hidden, layers, batch_first=True)
        self.output = nn.Linear(hidden, vocab_size)

    def compute_hidden_states(self, inputs: Tensor) -> Tensor:
        return self.body(self.embedding(inputs))[0]

    def compute_scored_states(self, batch: Batch) -> Tensor:
        if not batch.inputs.is_cpu:
            return super().compute_scored_states(batch)
        packing = _compute_packing(batch)
        # The first layer projects each distinct token once.
        packed_ids = batch.inputs.numpy().ravel()[packing.input_indices]
        tokens, inverse = np.unique(packed_ids, return_inverse=True)
        tokens = np.resize(tokens, -(-len(tokens) // _TOKEN_COUNT_MULTIPLE) * _TOKEN_COUNT_MULTIPLE)
        states = self.embedding(torch.from_numpy(tokens))
        layers = list[Any](self.body.all_weights)
        for layer_index, (input_weight, weight, input_bias, bias) in enumerate(layers):
            projected = apply_linear(states, input_weight, input_bias)
            if layer_index == 0:
                projected = projected.index_select(0, torch.from_numpy(inverse))
            states = _GruLayerFunction.apply(projected, weight, bias, packing.batch_sizes)
        return states.index_select(0, torch.from_numpy(packing.scored_indices))


class _Packing(NamedTuple):
    input_indices: np.ndarray  # into the flattened inputs, in packed order
    batch_sizes: list[int]  # number of rows at each position
    scored_indices: np.ndarray  # of `Batch.positions`, in the packed order


def _compute_packing(batch: Batch) -> _Packing:
    """Order the tokens of `batch` by position, then by descending row length."""
    row_count, width = batch.inputs.shape
    positions = batch.positions.numpy()
    lengths = np.zeros(row_count, np.int64)
    np.maximum.at(lengths, positions // width, positions % width + 1)
    sizes = (lengths > np.arange(lengths.max())[:, None]).sum(axis=1)
    sizes = np.minimum(-(-sizes // _ROW_COUNT_MULTIPLE) * _ROW_COUNT_MULTIPLE, row_count)
    grid = np.argsort(-lengths, kind="stable") * width + np.arange(len(sizes))[:, None]
    input_indices = grid[np.arange(row_count) < sizes[:, None]]
    packed_indices = np.empty(row_count * width, np.int64)
    packed_indices[input_indices] = np.arange(len(input_indices))
    return _Packing(input_indices, sizes.tolist(), packed_indices[positions])


class _GruLayerFunction(torch.autograd.Function):
    """One GRU layer over packed tokens.

    With x the projected input and s = weight @ h + bias, each in three parts:

        reset, update = sigmoid(x[:2] + s[:2])
        new = tanh(x[2] + reset * s[2])
        h' = lerp(new, h, update)

    Shapes: `projected` (tokens, 3 * hidden), `weight` (3 * hidden, hidden), `bias` (3 * hidden,)
    and the result (tokens, hidden). `batch_sizes` sums to tokens.
    """

    @staticmethod
    def forward(
        ctx: Any, projected: Tensor, weight: Tensor, bias: Tensor, batch_sizes: list[int]
    ) -> Tensor:
        token_count = len(projected)
        hidden = weight.shape[1]
        widths = [2 * hidden, hidden]
        gates, new, states = (projected.new_empty(token_count, n) for n in (*widths, hidden))
        columns = *projected.split(widths, 1), gates, *gates.chunk(2, 1), new, states
        state = projected.new_zeros(batch_sizes[0], hidden)
        previous_states = []
        recurrent_terms = []
        for x_gates, x_new, step_gates, reset, update, step_new, step_state in zip(
            *(column.split(batch_sizes) for column in columns), strict=True
        ):
            previous = state[: step_state.shape[0]]
            s_gates, s_new = linear_forward(previous, weight, bias).split_with_sizes(widths, 1)
            torch.add(x_gates, s_gates, out=step_gates).sigmoid_()
            torch.addcmul(x_new, reset, s_new, out=step_new).tanh_()
            state = torch.lerp(step_new, previous, update, out=step_state)
            previous_states.append(previous)
            recurrent_terms.append(s_new)
        if any(ctx.needs_input_grad):
            ctx.save_for_backward(
                weight, torch.cat(previous_states), gates, new, torch.cat(recurrent_terms)
            )
            ctx.batch_sizes = batch_sizes
        return states

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        weight, previous, gates, new, s_new = ctx.saved_tensors
        reset, update = gates.chunk(2, 1)
        batch_sizes = ctx.batch_sizes
        aten = torch.ops.aten
        # The derivatives of h' by each part of s, which the loop scales by h's gradient.
        grad_new = aten.tanh_backward(1 - update, new)
        grad_s = new.new_empty(len(new), 3, new.shape[1])
        aten.sigmoid_backward(grad_new * s_new, reset, grad_input=grad_s[:, 0])
        aten.sigmoid_backward(previous - new, update, grad_input=grad_s[:, 1])
        torch.mul(grad_new, reset, out=grad_s[:, 2])
        grad_output = grad_output.clone(memory_format=torch.contiguous_format)
        columns = grad_output, grad_output[:, None], update, grad_s, grad_s.flatten(1)
        steps = list(zip(*(column.split(batch_sizes) for column in columns), strict=True))
        transposed = weight.T
        for position in reversed(range(len(batch_sizes))):
            grad_state, grad_broadcast, step_update, step_grad_s, flat_grad_s = steps[position]
            step_grad_s.mul_(grad_broadcast)
            if position:
                grad_previous = steps[position - 1][0][: batch_sizes[position]]
                grad_previous.addcmul_(grad_state, step_update)
                grad_previous.add_(linear_forward(flat_grad_s, transposed))
        grad_weight = compute_weight_gradient(grad_s.flatten(1), previous)
        grad_bias = grad_s.sum(0).flatten()
        # The gradient of x differs from that of s only in its last part.
        torch.mul(grad_new, grad_output, out=grad_s[:, 2])
        return grad_s.flatten(1), grad_weight, grad_bias, None
