"""The CUDA path, against the reference implementation on the CPU: `pytest tests -m gpu`."""

import warnings
from unittest import mock

import numpy as np
import pytest
import torch

from tests import small_project
from tests.models import reference
from tests.models.examples import (
    BPE_TOKENISER,
    encode_shards,
    encode_texts,
    generate_documents,
    make_gru_spec,
    make_llama_spec,
)
from tokclaims.errors import InputError
from tokclaims.models import training
from tokclaims.models.compiled_training import CompiledTrainer
from tokclaims.models.devices import use_device
from tokclaims.models.networks import build_network, load_network
from tokclaims.models.scoring import score_documents, score_pairs
from tokclaims.models.scoring_settings import Scoring
from tokclaims.models.training import Trainer, train_network
lazy from tokclaims.models.kernels.fused_odds import compute_fused_odds

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
]
TEXT = [generate_documents(40, seed) for seed in range(3)]
SIZES = {"hidden": 64, "device": "cuda"}
each_model = pytest.mark.parametrize("make", [make_gru_spec, make_llama_spec])
each_precision = pytest.mark.parametrize("precision", ["float32", "bfloat16"])


@pytest.fixture(autouse=True)
def cuda_device():
    with use_device("cuda"):
        yield


def encode_text(spec):
    return encode_shards(spec, BPE_TOKENISER, TEXT)


def generate_rows(lengths, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.integers(300, size=length) for length in lengths]


@each_model
@each_precision
@pytest.mark.parametrize("micro_batch", [None, 3])
def test_gradients_match_the_reference(make, precision, micro_batch):
    spec = make(precision=precision, micro_batch=micro_batch, **SIZES)
    model = build_network(spec, 300, 0).cuda()
    reference_model = reference.build_model(spec, 300, 0)
    trainer = Trainer(spec, model)
    tolerance = {"float32": 1e-4, "bfloat16": 0.03}[precision]
    for step, lengths in enumerate([(65,) * 4, (60, 2, 31, 7), (900, 2, 131, 7)]):
        rows = generate_rows(lengths, step)
        reference_model.zero_grad()
        nats = trainer.compute_gradients(rows)
        loss = reference.compute_mean_loss(reference_model, rows)
        loss.backward()
        assert nats / (sum(lengths) - 4) == pytest.approx(loss.item(), rel=tolerance / 10)
        for actual, expected in zip(model.parameters(), reference_model.parameters(), strict=True):
            assert (actual.grad.cpu() - expected.grad).norm() <= tolerance * expected.grad.norm()


@each_model
@each_precision
def test_a_run_matches_the_reference(make, precision):
    spec = make(steps=20, warmup_steps=2, decay_steps=3, rate=0.003, precision=precision, **SIZES)
    _, losses = reference.train_model(spec, encode_text(spec), 3)
    expected = pytest.approx(losses, {"float32": 1e-4, "bfloat16": 0.02}[precision])
    assert [point.nats for point in train_network(spec, encode_text(spec), 3).losses] == expected


@each_model
@each_precision
def test_a_resumed_run_matches_an_uninterrupted_run(make, precision, tmp_path, monkeypatch):
    spec = make(precision=precision, context=512, batch=16, **SIZES)
    uninterrupted = train_network(spec, encode_text(spec), 0)
    run_step = Trainer.run_step

    def interrupt_at_step_5(trainer, step, rows):
        if step == 5:
            raise KeyboardInterrupt
        return run_step(trainer, step, rows)

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "MAX_CHECKPOINT_TIME_FRACTION", float("inf"))
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "run_step", interrupt_at_step_5)
        with pytest.raises(KeyboardInterrupt):
            train_network(spec, encode_text(spec), 0, tmp_path / "run")
    with mock.patch.object(Trainer, "run_step", autospec=True, side_effect=run_step) as spy:
        resumed = train_network(spec, encode_text(spec), 0, tmp_path / "run")
    assert [call.args[1] for call in spy.call_args_list] == list(range(5, spec.steps))
    assert np.array(resumed.losses) == pytest.approx(np.array(uninterrupted.losses), 1e-3)


@each_model
@each_precision
def test_scores_match_the_reference(make, precision):
    spec = make(steps=20, **SIZES)
    size = BPE_TOKENISER.get_vocab_size()
    model = load_network(spec, size, train_network(spec, encode_text(spec), 0).data)
    reference_model = reference.build_model(spec, size, 0)
    for actual, reference_weight in zip(
        model.parameters(), reference_model.parameters(), strict=True
    ):
        reference_weight.detach().copy_(actual.detach())
    texts = generate_documents(30, seed=9)
    scoring = Scoring(window=16, stride=8, precision=precision)
    expected = reference.compute_document_nlls(reference_model, BPE_TOKENISER, texts, scoring)
    tolerance = {"float32": 1e-5, "bfloat16": 0.02}[precision]
    assert score_documents(
        model.cuda(), encode_texts(BPE_TOKENISER, texts), scoring
    ) == pytest.approx(expected, tolerance)
    good, bad = (
        generate_documents(30, seed=1, max_words=6),
        generate_documents(30, seed=2, max_words=6),
    )
    is_correct = score_pairs(model, encode_texts(BPE_TOKENISER, [*good, *bad]))
    for convention, margins in reference.compute_pair_margins(
        reference_model, BPE_TOKENISER, good, bad
    ).items():
        assert is_correct[convention].tolist() == (margins > 0).tolist()


@pytest.mark.parametrize("shape", [(1, 2, 8), (2200, 1001, 72), (16_384, 136_000, 384)])
def test_fused_odds_match_float64(shape):
    """The shapes cover partial tiles, and offsets beyond 2**31."""
    token_count, vocab_size, hidden = shape
    torch.manual_seed(0)
    states = torch.randn(token_count, hidden, device="cuda").bfloat16()
    weight = (0.1 * torch.randn(vocab_size, hidden, device="cuda")).bfloat16()
    targets = torch.randint(vocab_size, (token_count,), device="cuda")
    odds, totals = compute_fused_odds(states, targets, weight)
    rows = torch.linspace(0, token_count - 1, 200, device="cuda").round().long()
    probabilities = (states[rows].double() @ weight.double().T).softmax(1)
    expected = probabilities / probabilities.gather(1, targets[rows, None])
    expected.scatter_(1, targets[rows, None], 0)
    torch.testing.assert_close(odds[rows].double(), expected, rtol=0.005, atol=0)
    torch.testing.assert_close(totals[rows].double(), expected.sum(1), rtol=1e-3, atol=0)


@each_precision
def test_a_compiled_run_matches_the_reference_and_resumes(precision, tmp_path, monkeypatch):
    spec = make_llama_spec(
        compiled=True, micro_batch=2, warmup_steps=2, rate=0.003, precision=precision, **SIZES
    )
    _, losses = reference.train_model(spec, encode_text(spec), 3)
    run_steps = CompiledTrainer.run_steps
    started_steps = []

    def interrupt_step_5_once(trainer, first_step, batches):
        started_steps.append(first_step)
        if len(started_steps) == 6:
            raise KeyboardInterrupt
        return run_steps(trainer, first_step, batches)

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "MAX_CHECKPOINT_TIME_FRACTION", float("inf"))
    monkeypatch.setattr(CompiledTrainer, "run_steps", interrupt_step_5_once)
    with pytest.raises(KeyboardInterrupt):
        train_network(spec, encode_text(spec), 3, tmp_path / "run")
    resumed = train_network(spec, encode_text(spec), 3, tmp_path / "run")
    assert started_steps == [0, 1, 2, 3, 4, 5, 5, 6, 7]
    expected = pytest.approx(losses, {"float32": 1e-4, "bfloat16": 0.02}[precision])
    assert [point.nats for point in resumed.losses] == expected


def test_a_compiled_block_synchronises_only_to_upload_rows_and_read_losses():
    spec = make_llama_spec(compiled=True, micro_batch=2, precision="bfloat16", **SIZES)
    trainer = CompiledTrainer(spec, build_network(spec, 280, 0).cuda())
    batches = np.random.default_rng(0).integers(280, size=(5, spec.batch, spec.context + 1))
    trainer.run_steps(0, batches[:1])
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            trainer.run_steps(1, batches)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    messages = [str(warning.message) for warning in caught_warnings]
    assert sum("called a synchronizing" in message for message in messages) == 2


def test_a_diverged_compiled_run_raises():
    spec = make_llama_spec(compiled=True, micro_batch=2, precision="bfloat16", rate=100, **SIZES)
    with pytest.raises(FloatingPointError, match="diverged"):
        train_network(spec, encode_text(spec), 0)


@pytest.fixture
def limit_memory():
    def set_limit(extra_bytes):
        torch.cuda.empty_cache()
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction(
            (torch.cuda.memory_reserved() + extra_bytes) / total
        )

    yield set_limit
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("steps_with_memory", [0, 1], ids=["at once", "later"])
def test_a_batch_that_does_not_fit_is_halved(steps_with_memory, limit_memory):
    spec = make_llama_spec(hidden=256, intermediate=1024, batch=64)
    rows = generate_rows([513] * 64)
    trainer = Trainer(spec, build_network(spec, 300, 0).cuda())
    expected = Trainer(spec, build_network(spec, 300, 0).cuda()).compute_gradients(rows)
    for _ in range(steps_with_memory):
        trainer.compute_gradients(rows)
    limit_memory(400e6)
    assert [trainer.compute_gradients(rows) for _ in range(3)] == pytest.approx(
        [expected] * 3, 1e-5
    )
    assert trainer.micro_batch_size < 64


def test_a_model_that_does_not_fit_raises_input_error(limit_memory):
    spec = make_llama_spec(hidden=2048, intermediate=8192, device="cuda")
    limit_memory(50e6)
    with pytest.raises(InputError, match="too little memory"), use_device("cuda"):
        train_network(spec, encode_text(spec), 0)


def test_a_study_measures_the_same_values_on_gpu_and_cpu(tmp_path):
    measurements = {}
    for device in ("cpu", "cuda"):
        (directory := tmp_path / device).mkdir()
        profile = small_project.SMALL_PROFILE + f'device = "{device}"\n'
        project = small_project.Project(directory, profile, only=["search_dominates"])
        project.run_claims("--corpus=text.jsonl")
        report = project.read_report()
        assert report["provenance"]["settings"]["models"]["gru"]["device"] == device
        measurements[device] = [check["measured"] for check in report["claims"][0]["checks"]]
    assert any(measurements["cpu"])
    assert measurements["cuda"] == pytest.approx(measurements["cpu"], abs=1e-4)
