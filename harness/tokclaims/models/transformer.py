"""An adapter for causal models of `transformers`. Importing it requires the `llama` extra."""

from typing import Any

import transformers
from torch import Tensor, nn

from tokclaims.models.kernels.linear import Linear
from tokclaims.models.networks import Network


class Transformer(Network):
    """`causal_lm` split into body and output layer, so that the loss is computed in chunks."""

    def __init__(self, causal_lm: Any) -> None:
        super().__init__()
        self.body = causal_lm.base_model
        self.output = causal_lm.get_output_embeddings()
        self.vocab_size = len(self.output.weight)
        self.context_length = getattr(causal_lm.config, "max_position_embeddings", None)
        for name, module in list(self.body.named_modules()):
            if replacement := _build_faster_module(module):
                self.body.set_submodule(name, replacement)

    def compute_hidden_states(self, inputs: Tensor) -> Tensor:
        return self.body(input_ids=inputs, use_cache=False).last_hidden_state


def _build_faster_module(module: Any) -> nn.Module | None:
    """Return a faster module that computes the same function as `module`, or None."""
    if type(module) is nn.Linear:
        return Linear(module.weight, module.bias)
    if type(module) is transformers.Conv1D:
        return Linear(nn.Parameter(module.weight.T.contiguous()), module.bias)
    if type(module) is transformers.activations.NewGELUActivation:
        return nn.GELU(approximate="tanh")
    return None
