import subprocess
import sys

import pytest
from pydantic import ValidationError

from tests.models.examples import make_gru_spec, make_llama_spec
from tokclaims.models.scoring_settings import Scoring


@pytest.mark.parametrize(
    ("make", "overrides", "message"),
    [
        (make_gru_spec, {"heads": 2}, "heads\n  Extra inputs"),
        (make_gru_spec, {"chunk_bytes": None}, "needs chunk_bytes"),
        (make_gru_spec, {"chunk_bytes": 33}, "must not exceed context"),
        (make_gru_spec, {"shuffle": "corpus"}, "packs documents"),
        (make_llama_spec, {"chunk_bytes": 30}, "no other budget takes it"),
        (make_llama_spec, {"intermediate": None}, "intermediate\n  Input should be"),
        (make_llama_spec, {"hidden": 12}, "multiple of twice heads"),
        (make_llama_spec, {"kv_heads": 3}, "must divide heads"),
        (make_llama_spec, {"micro_batch": 5}, "must not exceed batch"),
        (make_llama_spec, {"warmup_steps": 5, "decay_steps": 4}, "do not fit in steps"),
        (make_llama_spec, {"steps": 0}, "greater than 0"),
        (make_llama_spec, {"rate": float("nan")}, "finite"),
        (make_llama_spec, {"learning_rate": 0.1}, "learning_rate"),
        (Scoring, {"window": 8, "stride": 9}, "tokens would be skipped"),
    ],
)
def test_invalid_settings_raise_a_specific_validation_error(make, overrides, message):
    with pytest.raises(ValidationError, match=message):
        make(**overrides)


def test_the_rate_warms_up_holds_and_decays():
    spec = make_llama_spec(rate=1, warmup_steps=2, decay_steps=4, decay_to=0.2)
    assert [spec.get_learning_rate(n) for n in range(8)] == pytest.approx(
        [0.5, 1, 1, 1, 1, 0.8, 0.6, 0.4]
    )
    assert {make_llama_spec(rate=1).get_learning_rate(n) for n in range(8)} == {1}


def test_budget_token_and_flop_estimates():
    assert make_gru_spec().get_training_budget() == ("text_bytes", 8 * 4 * 30)
    assert make_llama_spec().estimate_training_tokens() == 8 * 4 * 32
    assert make_llama_spec().estimate_flops(300) == 1024 * (
        6 * make_llama_spec().parameters(300) + 6 * 2 * 16 * 32
    )


@pytest.mark.parametrize(
    ("module", "heavy"), [("gru", "torch"), ("llama", "torch"), ("pretrained", "transformers")]
)
def test_heavy_imports_stay_lazy(module, heavy):
    code = f"import sys, tokclaims.models.{module}; print({heavy!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
