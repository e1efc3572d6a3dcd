"""Base classes for the models that the training loop and the scorer accept."""

import copy
from typing import Self

import safetensors.torch
import torch
from torch import Tensor, nn

from tokclaims.models.batches import Batch
from tokclaims.models.family import END_OF_TEXT_ID, Precision
from tokclaims.models.kernels.cross_entropy import ChunkedCrossEntropy, compute_chunked_nll
from tokclaims.models.neural import NeuralFamily


class LanguageModel(nn.Module):
    """The interface that the scorer requires."""

    end_of_text_id = END_OF_TEXT_ID
    context_length: int | None = None  # maximum input length in tokens, or None if unlimited
    cpu_batch_token_count = 1024  # per scoring batch; small enough for the CPU cache
    vocab_size: int

    @property
    def device(self) -> torch.device:
        return next(self.parameters(), torch.empty(0)).device

    def to_precision(self, precision: Precision) -> Self:
        """Return self for float32, or a copy with bfloat16 parameters and unchanged buffers.

        Rounding the buffers would lose the precision of the rotary frequencies.
        """
        if precision == "float32":
            return self
        rounded = {id(p): nn.Parameter(p.detach().bfloat16()) for p in self.parameters()}
        return copy.deepcopy(self, rounded)

    def compute_token_nll(self, batch: Batch) -> Tensor:
        """Return the negative log-likelihood of each of `batch.targets`, in nats."""
        raise NotImplementedError


class Network(LanguageModel):
    """A body that maps token ids to hidden states, and a linear output layer."""

    output: nn.Linear

    def compute_hidden_states(self, inputs: Tensor) -> Tensor:
        """Map `inputs` of shape (rows, width) to states of shape (rows, width, hidden)."""
        raise NotImplementedError

    def compute_scored_states(self, batch: Batch) -> Tensor:
        """Return the hidden states at `batch.positions`, with shape (targets, hidden)."""
        states = self.compute_hidden_states(batch.inputs).flatten(0, 1)
        is_padded = len(batch.positions) < len(states)
        return states.index_select(0, batch.positions) if is_padded else states

    def compute_token_nll(self, batch: Batch) -> Tensor:
        states = self.compute_scored_states(batch)
        return compute_chunked_nll(states, batch.targets, self.output.weight, self.output.bias)

    def compute_loss(self, batch: Batch) -> Tensor:
        """Return the summed negative log-likelihood of `batch` in nats, with gradients."""
        states = self.compute_scored_states(batch)
        return ChunkedCrossEntropy.apply(
            states, batch.targets, self.output.weight, self.output.bias
        )


def build_network(spec: NeuralFamily, vocab_size: int, seed: int) -> Network:
    """Return an untrained float32 model, leaving torch's global random state unchanged."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return spec.network(vocab_size)


def dump_weights(model: Network) -> bytes:
    """Serialise the parameters of `model` as safetensors, storing a tied matrix once."""
    return safetensors.torch.save({name: p.detach().cpu() for name, p in model.named_parameters()})


def load_network(spec: NeuralFamily, vocab_size: int, weights: bytes) -> Network:
    """Return a model in evaluation mode with `weights`. Raise `ValueError` on other shapes."""
    model = build_network(spec, vocab_size, seed=0)
    saved = safetensors.torch.load(weights)
    expected_shapes = {name: parameter.shape for name, parameter in model.named_parameters()}
    if {name: tensor.shape for name, tensor in saved.items()} != expected_shapes:
        raise ValueError(f"The weights' shapes do not match this model at vocab_size={vocab_size}.")
    model.load_state_dict(saved, strict=False)
    return model.eval()
