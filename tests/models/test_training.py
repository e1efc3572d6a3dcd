import numpy as np
import pytest
import torch
import transformers

from tests.models import reference
from tests.models.examples import (
    BPE_TOKENISER,
    BYTE_TOKENISER,
    encode_shards,
    generate_documents,
    make_gru_spec,
    make_llama_spec,
)
from tokclaims.models import checkpoints, training
from tokclaims.models.kernels import linear
from tokclaims.models.networks import build_network, load_network
from tokclaims.models.training import Trainer, train_network
from tokclaims.models.training_rows import DataLoaderState, iter_training_rows

TEXT = [generate_documents(4, seed) for seed in range(3)]
each_model = pytest.mark.parametrize("make", [make_gru_spec, make_llama_spec])
AUTHORS_KEYS = {
    "embedding_weight_decay": 0,
    "norm_epsilon": 1e-5,
    "initial_std": 1 / 24,
    "shuffle": "corpus",
}


def make_authors_llama_spec(**overrides):
    return make_llama_spec(**AUTHORS_KEYS | overrides)


def train_on_text(spec, tokeniser, seed, checkpoint=None):
    return train_network(spec, encode_shards(spec, tokeniser, TEXT), seed, checkpoint)


@each_model
@pytest.mark.parametrize("micro_batch", [None, 3])
@pytest.mark.parametrize(
    ("precision", "has_fast_bfloat16", "tolerance"),
    [("float32", False, 1e-5), ("bfloat16", True, 0.03), ("bfloat16", False, 0.03)],
)
def test_loss_and_gradients_match_the_reference(
    make, micro_batch, precision, has_fast_bfloat16, tolerance, monkeypatch
):
    monkeypatch.setattr(linear, "HAS_FAST_BFLOAT16", has_fast_bfloat16)
    spec = make(precision=precision, micro_batch=micro_batch)
    # Ragged, so that there is padding, and enough to span several chunks of the output layer.
    rows = [np.random.default_rng(n).integers(300, size=n) for n in (90, 2, 200, 131, 7)]
    model = build_network(spec, 300, 0)
    reference_model = reference.build_model(spec, 300, 0)
    nats = Trainer(spec, model).compute_gradients(rows)
    loss = reference.compute_mean_loss(reference_model, rows)
    loss.backward()
    assert nats / 425 == pytest.approx(loss.item(), rel=tolerance / 10)
    for actual, expected in zip(model.parameters(), reference_model.parameters(), strict=True):
        assert (actual.grad - expected.grad).norm() <= tolerance * expected.grad.norm()


@each_model
def test_a_run_matches_the_reference(make):
    spec = make(warmup_steps=2, decay_steps=3, clipping=0.1)
    _, losses = reference.train_model(spec, encode_shards(spec, BPE_TOKENISER, TEXT), 3)
    trained = train_on_text(spec, BPE_TOKENISER, 3)
    assert [point.nats for point in trained.losses] == pytest.approx(losses, 1e-4)
    assert losses[-1] < losses[0]


def train_authors_step(rows):
    """Return the model after one step of a plain loop, with every setting written out."""
    config = transformers.LlamaConfig(
        vocab_size=280,
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        rms_norm_eps=1e-5,
        initializer_range=1 / 24,
        tie_word_embeddings=True,
    )
    torch.manual_seed(3)
    model = transformers.LlamaForCausalLM(config)
    parameters = dict(model.named_parameters())
    groups = [
        {"params": [p for name, p in parameters.items() if "proj" in name], "weight_decay": 0.1},
        {"params": [p for name, p in parameters.items() if "proj" not in name], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.95))
    ids = torch.tensor(np.array(rows), dtype=torch.int64)
    model(ids, labels=ids).loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimiser.step()
    return model


@pytest.mark.parametrize(
    "omitted_key", [None, "embedding_weight_decay", "norm_epsilon", "initial_std"]
)
def test_one_step_equals_the_authors_loop_only_with_all_their_keys(omitted_key):
    spec = make_llama_spec(steps=1, **{k: v for k, v in AUTHORS_KEYS.items() if k != omitted_key})
    shards = encode_shards(spec, BPE_TOKENISER, TEXT)
    rows = [row.ids for row in iter_training_rows(spec, shards, 3, DataLoaderState())]
    actual = load_network(spec, 280, train_network(spec, shards, 3).data)
    weight_pairs = zip(actual.parameters(), train_authors_step(rows).parameters(), strict=True)
    max_error = max((a - b).norm() / b.norm() for a, b in weight_pairs)
    assert (max_error < 2e-5) == (omitted_key is None)


def test_the_loss_curve_is_subsampled_and_ends_with_the_totals():
    trained = train_on_text(make_gru_spec(steps=101, batch=1, layers=1), BYTE_TOKENISER, 0)
    assert [point.step for point in trained.losses] == [*range(3, 101, 3), 101]
    assert trained.losses[-1].tokens == trained.losses[-1].text_bytes == trained.tokens
    size = sum(len(document.encode()) for shard in TEXT for document in shard)
    assert trained.epochs == pytest.approx(trained.tokens / size, rel=0.2)


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match=r"diverged at step \d of 8: lower rate"):
        train_on_text(make_gru_spec(rate=1e30), BPE_TOKENISER, 0)


@pytest.fixture
def train_until_interrupted(tmp_path, monkeypatch):
    """A function that trains a spec for five steps and returns the checkpoint's path."""

    def train_five_steps(spec):
        path = tmp_path / "run.safetensors"
        save_checkpoint = checkpoints.save_checkpoint

        def save_and_stop(path, run_id, progress, optimiser):
            if '"step":5,' in progress:
                save_checkpoint(path, run_id, progress, optimiser)
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(training, "CHECKPOINT_SECONDS", 0)
            patch.setattr(training, "MAX_CHECKPOINT_TIME_FRACTION", float("inf"))
            patch.setattr(checkpoints, "save_checkpoint", save_and_stop)
            with pytest.raises(KeyboardInterrupt):
                train_on_text(spec, BPE_TOKENISER, 0, path)
        return path

    return train_five_steps


@pytest.fixture
def step_indices(monkeypatch):
    """The indices of the steps that have run."""
    indices = []
    run_step = Trainer.run_step
    monkeypatch.setattr(
        Trainer, "run_step", lambda s, n, rows: indices.append(n) or run_step(s, n, rows)
    )
    return indices


@pytest.mark.parametrize("make", [make_gru_spec, make_llama_spec, make_authors_llama_spec])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_resumed_run_is_bit_identical(
    make, precision, train_until_interrupted, step_indices, monkeypatch
):
    monkeypatch.setattr(training, "LOSS_CURVE_POINT_COUNT", 3)  # to stop between two points
    spec = make(precision=precision, decay_steps=6)
    resumed = train_on_text(spec, BPE_TOKENISER, 0, train_until_interrupted(spec))
    assert step_indices == list(range(8))
    assert resumed == train_on_text(spec, BPE_TOKENISER, 0)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data: data.replace(b'step\\":5', b'step\\":6'),
        lambda data: data.replace(b'"F32"', b'"I32"', 1),
    ],
    ids=["empty", "truncated", "one bit", "progress", "type"],
)
def test_a_corrupt_checkpoint_is_ignored(corrupt, train_until_interrupted):
    path = train_until_interrupted(make_gru_spec())
    data = path.read_bytes()
    assert corrupt(data) != data
    path.write_bytes(corrupt(data))
    assert train_on_text(make_gru_spec(), BPE_TOKENISER, 0, path) == train_on_text(
        make_gru_spec(), BPE_TOKENISER, 0
    )


@pytest.mark.parametrize(
    ("spec", "tokeniser", "seed"),
    [
        (make_gru_spec(rate=0.1), BPE_TOKENISER, 0),
        (make_gru_spec(), BYTE_TOKENISER, 0),
        (make_gru_spec(), BPE_TOKENISER, 1),
    ],
)
def test_the_checkpoint_of_another_run_is_ignored(spec, tokeniser, seed, train_until_interrupted):
    path = train_until_interrupted(make_gru_spec())
    assert train_on_text(spec, tokeniser, seed, path) == train_on_text(spec, tokeniser, seed)


def test_training_preserves_the_global_random_state():
    state = torch.get_rng_state()
    train_on_text(make_llama_spec(), BPE_TOKENISER, 0)
    assert torch.equal(state, torch.get_rng_state())
