"""Each kind of change to the real suite fails the run and the gate, and says what it was."""

import json
import re
import shutil

import numpy as np
import pytest

from claims.shared import FULL_SIZE_TOLERANCES
from tests import small_project
from tokclaims.analysis.orderings import MetricOrdering
from tokclaims.analysis.outputs import CheckInput
from tokclaims.study.results import StudyResults
from tokclaims.suite import SUITE_DIRECTORY
from tokclaims.tokenisers import bottom_up
from tokclaims.tokenisers.top_down import pruning
from tokclaims.verdicts import Within

CLAIMS = "table5", "search_dominates", "search_at_large_vocabulary", "snapshots"
CORPUS = "--corpus=text.jsonl"


@pytest.fixture(scope="module")
def accepted_study(tmp_path_factory, isolated_store):
    project = small_project.Project(
        tmp_path_factory.mktemp("accepted"), small_project.SMALL_PROFILE, CLAIMS
    )
    project.run_claims(CORPUS, "--accept", "--snapshot-update")
    return project.directory


@pytest.fixture
def project(accepted_study, tmp_path):
    shutil.copytree(accepted_study / "reports", tmp_path / "reports")
    return small_project.Project(tmp_path, small_project.SMALL_PROFILE, CLAIMS)


def assert_gate_fails(project, message):
    assert message in project.run_claims(CORPUS, status=1)
    assert message in project.run_gate(status=1)


def test_another_directory_and_format_of_the_same_text_changes_nothing(project):
    before = project.read_report_files()
    (project.directory / "text.jsonl").unlink()
    rows = [{"Text": text} for text in small_project.get_paragraphs(0, 12)[::-1]]
    small_project.write_csv(project.directory / "text" / "A.CSV", rows)
    (project.directory / "text" / "README.md").write_text("Not part of the corpus.")
    project.run_claims("--corpus", "text")
    assert project.read_report_files() == before
    assert "Same as the baseline" in project.run_gate()
    assert "| table5 | Could not test |" in project.run_gate("--markdown")


def test_a_changed_tolerance_of_an_untested_check_fails(project, monkeypatch):
    monkeypatch.setitem(FULL_SIZE_TOLERANCES, "utilisation_pct", Within(points="3"))
    assert_gate_fails(project, "-> within 3 points of")


def test_changed_seeds_fail(project):
    (project.directory / "mini.toml").write_text(
        small_project.SMALL_PROFILE.replace("[1, 2, 3]", "[3, 2, 1]")
    )
    assert_gate_fails(project, "the profile changed")


def test_a_changed_corpus_fails(project):
    small_project.write_jsonl(project.directory / "text.jsonl", small_project.get_paragraphs(0, 11))
    assert_gate_fails(project, "the corpus changed")


def test_a_deleted_claim_fails(project):
    (project.suite_directory / "test_table5.py").unlink()
    assert_gate_fails(project, "table5: the claim is gone")


def test_a_deleted_baseline_fails(project):
    project.report_path.with_name("baseline.json").unlink()
    assert "no baseline" in project.run_gate(status=1)


def test_a_check_that_flips_either_way_fails(project):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MetricOrdering, "compute_margin", lambda *_: CheckInput(-1, ""))
        assert_gate_fails(project, "held -> missed")
        project.run_claims(CORPUS, "--accept")
    assert_gate_fails(project, "missed -> held")


def test_bits_per_byte_ten_times_as_large_fail(project, monkeypatch):
    def get_scaled_scores(*arguments):
        return [seed._replace(nats=[10 * n for n in seed.nats]) for seed in scores(*arguments)]

    scores = StudyResults.get_scores
    monkeypatch.setattr(StudyResults, "get_scores", get_scaled_scores)
    assert_gate_fails(project, "the value drifted")


def test_an_offset_in_bits_per_byte_that_leaves_every_difference_unchanged(project, monkeypatch):
    def get_offset_scores(*arguments):
        return [
            scores._replace(nats=np.add(scores.nats, scores.raw_bytes).tolist())
            for scores in get_scores(*arguments)
        ]

    get_scores = StudyResults.get_scores
    monkeypatch.setattr(StudyResults, "get_scores", get_offset_scores)
    assert_gate_fails(project, "lower drifted")
    assert "the value drifted" not in project.run_gate(status=1)


def test_entries_in_another_order_change_a_snapshot(project, monkeypatch):
    def swap_last_two_ids(merges):
        content = json.loads(build_bpe_json(merges))
        *_, first, second = ids = content["model"]["vocab"]
        ids[first], ids[second] = ids[second], ids[first]
        return json.dumps(content).encode()

    build_bpe_json = bottom_up.build_bpe_json
    monkeypatch.setattr(bottom_up, "build_bpe_json", swap_last_two_ids)
    (project.suite_directory / "test_search_dominates.py").unlink()
    project.use_empty_store()
    assert_gate_fails(project, "BPE 400: the same entries in another order, tokens +0.00%")


def read_entries(project):
    text = (project.report_path.parent / "snapshots/entries[700].txt").read_text("utf-8")
    letter = re.search(r"(.)\tUnigramLM \(default", text)[1]
    return set(re.findall(f'(?m)^(".*")\t.*{letter}', text))


def test_snapshots_hold_no_control_characters(project):
    text = (project.report_path.parent / "snapshots/entries[700].txt").read_text("utf-8")
    assert r'"\u007f"' in text  # every vocabulary has the byte DEL
    assert text.replace("\t", "").replace("\n", "").isprintable()


def test_a_change_to_a_default_recipe_alone_changes_a_snapshot(project, monkeypatch):
    def compute_modified_costs(recipe, lattice, scores, counts):
        is_default = (recipe.objective, recipe.cost) == ("likelihood", "local")
        return compute_costs(recipe, lattice, scores, np.sqrt(counts) if is_default else counts)

    compute_costs = pruning._compute_deletion_costs
    monkeypatch.setattr(pruning, "_compute_deletion_costs", compute_modified_costs)
    (project.suite_directory / "test_search_dominates.py").unlink()
    project.use_empty_store()
    before = read_entries(project)
    assert_gate_fails(project, "UnigramLM (default) 700: ")
    changed = {s["id"]: s["reason"] for s in project.read_report()["snapshots"] if s["reason"]}
    assert list(changed) == ["entries[400].txt", "entries[700].txt"]
    project.run_claims(CORPUS, "--accept", "--snapshot-update")
    first, unchanged_line, *_ = changed["entries[700].txt"].splitlines()
    new = len(read_entries(project) - before)
    assert first.startswith(f"UnigramLM (default) 700: {new} entries in, {new} out, tokens ")
    assert re.fullmatch("BPE, .*UnigramLM, .* unchanged", unchanged_line)


def test_the_documented_claim_takes_one_new_file(project):
    manual = (SUITE_DIRECTORY / "docs/writing-a-claim.md").read_text("utf-8")
    source = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    (project.suite_directory / "test_approximation_is_close.py").write_text(source)
    assert_gate_fails(project, "approximation-is-close: the claim is new")
    claim = project.read_claim_entry("approximation-is-close")
    assert [check["id"] for check in claim["checks"]] == ["tokens[400]", "tokens[700]"]
    assert claim["boundary"].startswith("Retrained on")
    assert "tables/approximation-is-close-tokens.csv" in project.read_report()["files"]
