"""Metrics, orderings and models accept a retrained, a released or a user's tokeniser."""

import json
import re
from contextlib import closing

import numpy as np
import pytest
import scipy.stats
from tokenizers import Tokenizer

from fixtures.study import PROFILE_DIRECTORY
from tests import small_project
from tests.fake_catalogue import substitute_catalogue
from tests.reference import count_tokens_with_library
from tokclaims.analysis.orderings import MetricOrdering
from tokclaims.analysis.paired_scores import compare_arms
from tokclaims.errors import InputError, Unavailable
from tokclaims.study.arguments import Options
from tokclaims.study.downstream import Arm
from tokclaims.study.released import File
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import order
from tokclaims.study.study_run import StudyRun
from tokclaims.study.user_files import UserFile
from tokclaims.suite import SUITE_DIRECTORY
from tokclaims.verdicts import Evidence

PROFILE = (
    f"released.windows = [{small_project.WINDOW_TEMPLATE.format(0, 10)}]"
    + small_project.SMALL_PROFILE
)


@pytest.fixture
def results(fakes_directory, tmp_path, monkeypatch, in_process_jobs):
    monkeypatch.setenv("TOKCLAIMS_MIRROR", str(fakes_directory))
    small_project.Project(tmp_path, PROFILE, only=[])
    options = Options(str(tmp_path / "mini.toml"), corpus=[str(tmp_path / "text.jsonl")])
    study = StudyRun(options, PROFILE_DIRECTORY)
    with closing(study.executor), substitute_catalogue({"TOKCLAIMS_MIRROR": str(fakes_directory)}):
        yield StudyResults(study, Evidence())


def test_a_users_copy_of_a_retrained_tokeniser_gives_the_same_results(results):
    retrained = order("bpe", 300)
    copy = UserFile("mine", results.get_tokeniser(retrained).data)
    assert copy.vocab_size == 300
    assert results.metrics(copy) == results.metrics(retrained)
    assert results.overlap(copy, retrained) == 100
    for model in ("gru", "5-gram"):
        actual, expected = (results.bits_per_byte(Arm(model, t), "eng") for t in (copy, retrained))
        assert actual.tolist() == expected.tolist()
    assert "the user's tokeniser mine" in [phrase["label"] for phrase in results.evidence.basis]


def test_a_released_file_is_measured_and_modelled_on_the_studys_text(results, fakes_directory):
    released = File("bpe", "8k")
    path = small_project.get_released_path(fakes_directory, "bpe", "8k")
    documents = list(results.study.corpus("eng").held_out.iter_documents())
    expected = count_tokens_with_library(Tokenizer.from_file(str(path)), documents).total()
    assert results.measured(released, "held out").metrics["tokens"] == expected
    copy = UserFile("mine", path.read_bytes())
    actual, expected = (results.bits_per_byte(Arm("5-gram", t), "eng") for t in (released, copy))
    assert actual == expected


def test_the_documented_claim_compares_a_retrained_arm_with_a_released_one(results, tmp_path):
    manual = (SUITE_DIRECTORY / "docs/writing-a-claim.md").read_text("utf-8")
    source = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    (directory := tmp_path / "documented").mkdir()
    project = small_project.Project(directory, PROFILE, only=[])
    (project.suite_directory / "test_retraining_helps.py").write_text(source)
    project.run_claims("--corpus=text.jsonl")
    (check,) = project.read_claim_entry("retraining-helps")["checks"]
    (lower,), (higher,) = (
        results.get_scores(Arm("5-gram", tokeniser), "eng")
        for tokeniser in (order("bpe", 400), File("bpe", "8k"))
    )
    bits = (np.array(higher.nats) - lower.nats) / np.log(2)
    mean = bits.sum() / sum(lower.raw_bytes)
    residuals = (bits - mean * np.array(lower.raw_bytes)) / np.mean(lower.raw_bytes)
    expected = scipy.stats.ttest_1samp(mean + residuals, 0).confidence_interval()
    assert [check["measured"], *check["interval"]] == pytest.approx([mean, *expected])


def test_compare_arms_needs_one_model_that_the_profile_has(results):
    bpe = order("bpe", 300)
    with pytest.raises(InputError, match="the same model"):
        compare_arms(results, Arm("gru", bpe), Arm("5-gram", bpe))
    with pytest.raises(Unavailable, match="a model named llama"):
        compare_arms(results, Arm("llama", bpe), Arm("llama", File("bpe", "8k")))


def test_a_users_token_ids_do_not_change_the_count_based_models(results):
    """As in GPT-2's file, id 0 is an ordinary token and the end token is last. Ids have gaps."""
    retrained = order("bpe", 300)
    content = json.loads(results.get_tokeniser(retrained).data)
    ids = {entry: 3 * index for index, entry in enumerate(results.entries(retrained)[::-1])}
    content["model"]["vocab"] = ids
    for token in content["added_tokens"]:
        token["id"] = ids[token["content"]]
    copy = UserFile("mine", json.dumps(content).encode())
    assert copy.model_vocab_size == 300
    actual, expected = (
        [
            *results.get_scores(Arm("5-gram", tokeniser), "eng")[0].nats,
            *results.get_baseline_scores(Arm("gru", tokeniser), "eng").nats,
        ]
        for tokeniser in (copy, retrained)
    )
    assert actual == pytest.approx(expected)


def test_an_ordering_compares_released_files_on_table_1s_windows(results, fakes_directory):
    documents = small_project.get_paragraphs(20, 26)[:10]
    paths = [
        small_project.get_released_path(fakes_directory, "bpe", size) for size in ("32k", "8k")
    ]
    low, high = (
        count_tokens_with_library(Tokenizer.from_file(str(p)), documents).total() for p in paths
    )
    margin, _ = MetricOrdering("tokens", File("bpe", "32k"), File("bpe", "8k")).compute_margin(
        results
    )
    assert margin == pytest.approx(100 * (high / low - 1))
