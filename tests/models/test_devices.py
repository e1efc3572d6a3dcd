"""GPU failures, simulated on the CPU. `test_on_gpu.py` uses a real GPU."""

import warnings

import numpy as np
import pytest
import torch

from tests.models.examples import make_gru_spec, make_llama_spec
from tokclaims.errors import InputError
from tokclaims.models import devices
from tokclaims.models.networks import Network, build_network
from tokclaims.models.training import Trainer

ROWS = [np.random.default_rng(n).integers(300, size=40) for n in range(8)]


def limit_memory(max_rows, monkeypatch):
    """Fail the second micro-batch of over `max_rows`, when gradients are partly accumulated.

    Return the list in which micro-batch sizes are recorded.
    """
    compute_loss = Network.compute_loss
    sizes = []

    def compute_loss_or_fail(self, batch):
        sizes.append(len(batch.inputs))
        if sizes[-1] > max_rows and sizes[-2:] == sizes[-1:] * 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return compute_loss(self, batch)

    monkeypatch.setattr(Network, "compute_loss", compute_loss_or_fail)
    return sizes


@pytest.mark.parametrize("make", [make_gru_spec, make_llama_spec])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_micro_batch_is_halved_until_it_fits(make, precision, monkeypatch):
    large, small = (make(batch=8, micro_batch=size, precision=precision) for size in (4, 2))
    halved, expected = (Trainer(spec, build_network(spec, 300, 0)) for spec in (large, small))
    nats = expected.compute_gradients(ROWS)
    sizes = limit_memory(2, monkeypatch)
    assert halved.compute_gradients(ROWS) == halved.compute_gradients(ROWS) == nats
    assert sizes == [4, 4] + [2] * 8
    for actual, reference in zip(halved.master_weights, expected.master_weights, strict=True):
        assert torch.equal(actual.grad, reference.grad)


def test_a_model_that_never_fits_raises_input_error(monkeypatch):
    limit_memory(0, monkeypatch)
    spec = make_gru_spec(batch=8, micro_batch=4)
    trainer = Trainer(spec, build_network(spec, 300, 0))
    with pytest.raises(InputError, match="too little memory"), devices.use_device("cpu"):
        trainer.compute_gradients(ROWS)


def test_an_unsupported_gpu_is_named_in_the_error(monkeypatch):
    def fail_kernel_launch(*_, **__):
        warnings.warn("Found GPU0 Tesla V100,\n which is of cuda capability 7.0.", stacklevel=1)
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider")

    monkeypatch.setattr(torch, "ones", fail_kernel_launch)
    cause = "V100, which is of cuda capability 7.0. CUDA error: no kernel image is available. Inst"
    with pytest.raises(InputError, match=cause), devices.use_device("cuda"):
        pytest.fail("continued without a GPU")


def test_float32_on_a_gpu_is_not_tf32(monkeypatch):
    monkeypatch.setattr(devices, "check_gpu", lambda: None)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    with devices.use_device("cuda"):
        assert torch.backends.cudnn.rnn.fp32_precision != "tf32"
