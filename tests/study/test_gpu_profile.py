"""The `gpu` profile, scaled down and on the CPU: its extra arms, and the work that it omits."""

import pytest

from claims.printed import rows
from fixtures.study import PROFILE_DIRECTORY
from tests import small_project
from tokclaims.errors import InputError
from tokclaims.study.arguments import Options
from tokclaims.study.costs import list_orders, list_training_runs
from tokclaims.study.profile_files import load_profile
from tokclaims.study.requirements import collect_requirements
from tokclaims.study.study_run import StudyRun
from tokclaims.suite import import_suite_tests

# The fake 128k files have 900 entries. 26 kB of training text is less than these steps read.
MINIATURE_PROFILE = """
extends = "gpu"
judged_model = "llama"
split = { held_out_share = 0.3, train_megabytes = 0.026 }

[models.llama]
device = "cpu"
compiled = false
precision = "float32"
seeds = [1]
hidden = 12
layers = 1
intermediate = 8
context = 256
steps = 2
batch = 20
warmup_steps = 0
decay_steps = 0
scoring = { window = 257, stride = 256, precision = "float32" }
held_out_kilobytes = 5
minimal_pairs = false

[models.llama-complete-seed]
vocab_sizes = [300]
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory, fakes_directory):
    project = small_project.Project(
        tmp_path_factory.mktemp("gpu"),
        MINIATURE_PROFILE,
        only=["bottom_up_lower_bpb", "lemmas"],
        TOKCLAIMS_MIRROR=str(fakes_directory),
    )
    project.run_claims("--corpus=text.jsonl", "--accept")
    return project


@pytest.mark.parametrize(
    ("name", "run_count", "tokeniser_count"), [("gpu", 30, 5), ("gpu-short", 15, 0)]
)
def test_the_suite_trains_only_the_llamas_and_their_tokenisers(name, run_count, tokeniser_count):
    study = StudyRun(Options(name), PROFILE_DIRECTORY)
    requirements = collect_requirements(import_suite_tests(), study.profile)
    runs = list_training_runs(study, requirements)
    assert len(runs) == run_count
    assert {(run.vocab_size, run.token_count // 10**6) for run in runs} == {(128_000, 40)}
    assert len(list_orders(study, requirements)) == tokeniser_count


def test_the_text_exceeds_the_token_budget_at_the_papers_best_compression():
    profile = load_profile("gpu", PROFILE_DIRECTORY)[1]
    bytes_per_token = max(float(row["bytes_per_token"]) for row in rows("table1_intrinsic_english"))
    train_bytes = 1e6 * profile.text["eng"].megabytes * (1 - profile.split.held_out_share)
    train_bytes = min(train_bytes, 1e6 * profile.split.train_megabytes)
    assert profile.models["llama"].spec.estimate_training_tokens() * bytes_per_token < train_bytes


def test_a_claim_without_a_neural_model_is_untested_with_a_remedy(project):
    claim = project.read_claim_entry("lemmas")
    assert {check["outcome"] for check in claim["checks"]} == {"untested"}
    assert "`tokclaims run lemmas --profile standard-short" in claim["missing"][0]["remedy"]
    project.run_gate()


def test_an_extra_tokeniser_is_compared_with_both_methods_of_its_objective(project):
    scores = {
        (row["model"], row["tokeniser"]): row["bits_per_byte"]
        for row in project.read_table_rows("bottom-up-lower-bpb", "scores")
    }
    differences = project.read_table_rows("bottom-up-lower-bpb", "extra-differences")
    assert [row["difference"] for row in differences] == [
        "Convex - BPE",
        "Convex - TopDownComp",
        "UnigramLM-sentencepiece-128k - BottomUpLL-128k",
        "UnigramLM-sentencepiece-128k - UnigramLM-128k",
    ]
    for row in differences:
        extra, base = (scores[row["model"], name] for name in row["difference"].split(" - "))
        assert row["mean"] == pytest.approx(extra - base, abs=1e-5)


def test_only_the_arms_that_repeat_text_are_highlighted(project):
    highlights = project.read_claim_entry("bottom-up-lower-bpb")["highlights"]
    # With 300 entries, the text has more tokens than the 10,240 of the budget.
    assert [highlight["fields"]["arm"].split()[0] for highlight in highlights] == ["llama"] * 5
    assert all(1 < highlight["fields"]["epochs"] < 2 for highlight in highlights)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("vocab_sizes = [32000]", r"needs vocab_sizes = \[128000\]"),
        ('checkpoint = "{method}-{seed}"', "take no extra_tokenisers"),
        ('extra_tokenisers = ["bpe"]', "'convex'"),
    ],
)
def test_invalid_extra_tokenisers_are_rejected(line, message, tmp_path):
    (path := tmp_path / "mine.toml").write_text(f'extends = "gpu-short"\nmodels.llama.{line}')
    with pytest.raises(InputError, match=message):
        load_profile(str(path), PROFILE_DIRECTORY)
