import csv
import math
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.models.examples import make_gru_spec, make_llama_spec
from tokclaims.errors import Unavailable
from tokclaims.models.networks import build_network, dump_weights, load_network
from tokclaims.models.training import Trainer

TABLE4 = Path(__file__).parents[2] / "claims/paper/table4_architectures.csv"


def load_table4_spec(name, **overrides):
    [row] = (row for row in csv.DictReader(TABLE4.read_text().splitlines()) if row["model"] == name)
    sizes = {key: row[key] for key in ("hidden", "intermediate", "heads", "kv_heads", "layers")}
    return make_llama_spec(**sizes, context=2048, **overrides)


def count_parameters(model):
    return sum(parameter.numel() for parameter in model.parameters())


def test_the_gru_has_the_published_parameter_count():
    spec = make_gru_spec(hidden=256, layers=2)
    assert count_parameters(build_network(spec, 1026, 0)) == spec.parameters(1026) == 1_315_842


@pytest.mark.parametrize(
    ("name", "expected"),
    [("100M", 124_635_456), ("300M", 345_355_200), ("500M", 492_570_880), ("1B", 1_034_512_384)],
)
def test_table_4_architectures_have_the_expected_parameter_counts(name, expected):
    with torch.device("meta"):
        model = build_network(load_table4_spec(name), 32_000, 0)
    assert count_parameters(model) == load_table4_spec(name).parameters(32_000) == expected


@pytest.mark.large
def test_the_100m_model_takes_an_optimiser_step():
    spec = load_table4_spec("100M", rate=1e-4)
    trainer = Trainer(spec, build_network(spec, 8000, 0))
    rows = [np.arange(17)]
    initial_nats = trainer.run_step(0, rows)
    assert initial_nats / 16 == pytest.approx(math.log(8000), abs=1)
    assert trainer.compute_gradients(rows) < 0.95 * initial_nats


@pytest.mark.parametrize("spec", [make_gru_spec(), make_llama_spec()], ids=["gru", "llama"])
def test_weights_depend_on_the_seed_alone_and_survive_a_round_trip(spec):
    state = torch.get_rng_state()
    weights = dump_weights(build_network(spec, 300, 1))
    assert torch.equal(state, torch.get_rng_state())
    assert (
        dump_weights(build_network(spec, 300, 1))
        == weights
        != dump_weights(build_network(spec, 300, 2))
    )
    assert dump_weights(load_network(spec, 300, weights)) == weights
    with pytest.raises(ValueError, match="do not match this model at vocab_size=301"):
        load_network(spec, 301, weights)


def test_to_precision_preserves_tied_weights_buffers_and_the_original():
    model = build_network(make_llama_spec(), 300, 0)
    rounded = model.to_precision("bfloat16")
    assert rounded.output.weight is rounded.body.embed_tokens.weight
    assert {p.dtype for p in rounded.parameters()} == {torch.bfloat16}
    assert {t.dtype for t in [*rounded.buffers(), *model.parameters()]} == {torch.float32}


def test_only_the_llama_needs_transformers(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert count_parameters(build_network(make_gru_spec(), 300, 0)) == make_gru_spec().parameters(
        300
    )
    with pytest.raises(Unavailable, match="`llama` extra"):
        build_network(make_llama_spec(), 300, 0)
