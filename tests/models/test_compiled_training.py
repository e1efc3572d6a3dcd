"""`CompiledTrainer` on the CPU. The compiler is off: test_on_gpu.py runs the generated code."""

from unittest import mock

import pytest
import torch

from tests.models import reference
from tests.models.examples import BPE_TOKENISER, encode_shards, generate_documents, make_llama_spec
from tokclaims.models import compiled_training, training
from tokclaims.models.compiled_training import CompiledTrainer
from tokclaims.models.kernels.odds_cross_entropy import OddsCrossEntropy
from tokclaims.models.networks import load_network
from tokclaims.models.training import train_network

SHARDS = encode_shards(make_llama_spec(), BPE_TOKENISER, [generate_documents(40)])


@pytest.fixture(autouse=True)
def blocks_of_three_eager_steps(monkeypatch):
    monkeypatch.setattr(training, "LOSS_CURVE_POINT_COUNT", 2)
    monkeypatch.setattr(compiled_training, "MAX_BLOCK_TOKENS", 3 * 4 * 32)
    with torch.compiler.set_stance("force_eager"):
        yield


@pytest.mark.parametrize("scale", [0.1, 1, 3])
def test_the_loss_and_its_gradients_equal_those_of_torch(scale):
    generator = torch.Generator().manual_seed(0)
    states = (scale * torch.randn(40, 8, generator=generator)).requires_grad_()
    weight = torch.randn(50, 8, generator=generator).requires_grad_()
    targets = torch.randint(50, (40,), generator=generator)
    targets[:10] = (states @ weight.T).argmax(1)[:10]
    actual = OddsCrossEntropy.apply(states, targets, weight)
    expected = torch.nn.functional.cross_entropy(states @ weight.T, targets, reduction="sum")
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        torch.autograd.grad(actual / 7, (states, weight)),
        torch.autograd.grad(expected / 7, (states, weight)),
    )


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
@pytest.mark.parametrize("micro_batch", [None, 3])
def test_a_run_equals_a_plain_transformers_loop(precision, tolerance, micro_batch):
    spec = make_llama_spec(
        compiled=True,
        precision=precision,
        micro_batch=micro_batch,
        warmup_steps=2,
        decay_steps=3,
        clipping=0.5,
        embedding_weight_decay=0,
    )
    expected_model, losses = reference.train_model(spec, SHARDS, 3)
    run = train_network(spec, SHARDS, 3)
    expected_losses = [sum(losses[:4]) / 4, sum(losses[4:]) / 4]
    assert [point.nats for point in run.losses] == pytest.approx(expected_losses, tolerance / 10)
    model = load_network(spec, SHARDS[0].vocab_size, run.data)
    for actual, expected in zip(model.parameters(), expected_model.parameters(), strict=True):
        assert (actual - expected).norm() <= tolerance * expected.norm()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_resumed_run_ends_with_the_same_bits(precision, tmp_path, monkeypatch):
    spec = make_llama_spec(compiled=True, precision=precision)
    run_steps = CompiledTrainer.run_steps

    def interrupt_at_step_4(trainer, first_step, batches):
        if first_step == 4:
            raise KeyboardInterrupt
        return run_steps(trainer, first_step, batches)

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "MAX_CHECKPOINT_TIME_FRACTION", float("inf"))
    with (
        mock.patch.object(CompiledTrainer, "run_steps", interrupt_at_step_4),
        pytest.raises(KeyboardInterrupt),
    ):
        train_network(spec, SHARDS, 0, tmp_path / "run")
    with mock.patch.object(CompiledTrainer, "run_steps", autospec=True) as spy:
        spy.side_effect = run_steps
        resumed = train_network(spec, SHARDS, 0, tmp_path / "run")
    assert [(call.args[1], len(call.args[2])) for call in spy.call_args_list] == [(4, 3), (7, 1)]
    assert resumed == train_network(spec, SHARDS, 0)


def test_divergence_inside_a_block_names_its_step():
    with pytest.raises(FloatingPointError, match="diverged at step 2 of 8"):
        train_network(make_llama_spec(compiled=True, rate=100), SHARDS, 0)
