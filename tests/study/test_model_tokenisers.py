"""The keys `tokenisers` and `complete_seed` decide which tokenisers a model is trained on."""

import pytest

from fixtures.study import PROFILE_DIRECTORY
from tokclaims.analysis.bits_per_byte import (
    OBJECTIVE_MATCHED_PAIRS,
    BpbComparison,
    list_arms,
    list_judged_comparisons,
)
from tokclaims.errors import InputError
from tokclaims.study.downstream import Arm
from tokclaims.study.profile_files import load_profile
from tokclaims.study.released import File
from tokclaims.study.retrained import order

METHODS = ["bpe", "topdowncomp", "bottomupll", "unigramlm"]


def list_judged_arms(profile, seed_vocabulary):
    cases = list_judged_comparisons(profile, OBJECTIVE_MATCHED_PAIRS, seed_vocabulary)
    return [arm for case in cases if isinstance(case, BpbComparison) for arm in case.arms]


def test_llama_8k_judges_the_released_files_and_retrains_only_the_complete_seed_pairs():
    _, profile = load_profile("llama-8k", PROFILE_DIRECTORY)
    released = [Arm("llama", File(method, "8k")) for method in METHODS]
    retrained = [Arm("llama-complete-seed", order(method, 8000, "complete")) for method in METHODS]
    assert list_judged_arms(profile, "branching") == released
    assert list_judged_arms(profile, "complete") == retrained
    assert list_arms(profile) == released + retrained


def test_a_released_file_is_never_paired_with_a_retrained_one(tmp_path):
    (path := tmp_path / "mine.toml").write_text(
        'extends = "llama-8k"\nmodels = { llama-complete-seed = false, llama.complete_seed = true }'
    )
    _, profile = load_profile(str(path), PROFILE_DIRECTORY)
    expected = [Arm("llama", order(method, 8000, "complete")) for method in METHODS]
    assert list_judged_arms(profile, "complete") == expected


def test_a_size_that_was_never_released_is_refused(tmp_path):
    (path := tmp_path / "mine.toml").write_text(
        'extends = "quick"\nmodels.gru.tokenisers = "released"'
    )
    with pytest.raises(InputError, match=r"models.gru .* must be among \[8000, 32000, 128000\]"):
        load_profile(str(path), PROFILE_DIRECTORY)
