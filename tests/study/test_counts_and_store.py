"""Studies of count tables and of held-out text given apart, and pruning the store."""

import os
import subprocess
import sys
from contextlib import chdir

import pytest
from filelock import FileLock

from tests import small_project
from tests.commands.runner import run_tokclaims

CLAIMS = ["seed_vocabulary", "search_at_large_vocabulary", "lemmas", "bottom_up_lower_bpb"]


@pytest.fixture
def project(tmp_path):
    project = small_project.Project(tmp_path, small_project.SMALL_PROFILE, only=CLAIMS)
    with chdir(tmp_path):
        for n, (name, years) in enumerate([("a", (0, 5)), ("b", (5, 12)), ("test", (100, 102))]):
            small_project.write_jsonl(
                tmp_path / f"{name}.jsonl", small_project.get_paragraphs(*years)
            )
            run_tokclaims(
                f"count {name}.jsonl -o {'test' if name == 'test' else f'counts/{n}'}.parquet"
            )
    return project


def get_measured_values(project):
    checks = project.read_claim_entry("search-at-large-vocabulary")["checks"]
    return {check["id"]: check["measured"] for check in checks if check["outcome"] != "untested"}


def test_counts_give_the_texts_results_and_leave_untested_what_needs_text(project):
    project.run_claims("--corpus", "a.jsonl", "b.jsonl", "--held-out=test.jsonl", "--study=s")
    expected = get_measured_values(project)
    project.report_path.unlink()
    project.run_claims("--corpus=counts", "--held-out=test.parquet")
    assert len(expected) == 8
    assert get_measured_values(project) == expected
    sizes = [len("".join(small_project.get_paragraphs(0, last)).encode()) / 1e6 for last in (5, 12)]
    assert [
        row["training_mb"] for row in project.read_table_rows("seed-vocabulary", "seeds")
    ] == sizes
    for name in ("lemmas", "bottom-up-lower-bpb"):
        assert project.read_claim_entry(name)["verdict"] == "Could not test"
        assert "running text" in str(project.read_claim_entry(name)["checks"][0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--corpus=counts"], "--held-out PATH"),
        (["--held-out=test.jsonl"], "needs a --corpus"),
        (["--skip-bad"], "says how to read a --corpus"),
        (["--corpus=a.jsonl", "--format=yaml"], "give one of"),
    ],
)
def test_options_that_cannot_work_are_refused(project, options, message):
    assert message in project.run_claims(*options, status=4)


def test_a_profile_says_how_to_read_and_the_report_says_what_was_skipped(project):
    text = project.directory / "a.jsonl"
    text.write_text(text.read_text().replace('{"text"', '{"body"') + "cut off")
    profile = 'reading = { text_column = "body" }' + small_project.TOKENISERS_ONLY_PROFILE
    (project.directory / "mini.toml").write_text(profile)
    assert "Bad records skipped: 1." in project.run_claims("--corpus=a.jsonl", "--skip-bad")
    (corpus,) = project.read_report()["provenance"]["corpora"]
    assert corpus["skipped"] == 1
    assert str(project.directory) not in project.report_path.read_text()


def test_pruning_removes_outdated_work_and_nothing_else(project, monkeypatch):
    project.use_empty_store()
    (project.directory / "mini.toml").write_text(small_project.TOKENISERS_ONLY_PROFILE)
    project.run_claims("--corpus=a.jsonl")
    store, digest = project.directory / "store", "0" * 16
    (store / "kernels").unlink()  # a link to the shared kernels, some of which may be outdated
    outdated = [
        f"work/study.jobs.counting@{digest}/a",
        f"work/{digest * 4}",
        f"contents/gone@{digest}/a",
    ]
    unrelated = [f"sources/{digest * 4}/a.parquet", "work/thesis.tex", f"work/mine/{digest}"]
    for name in unrelated + outdated:
        (store / name).parent.mkdir(exist_ok=True)
        (store / name).write_bytes(bytes(1_000_000))
    before = set(filter(os.path.isfile, store.rglob("*")))
    monkeypatch.setenv("TOKCLAIMS_CACHE", str(store))
    assert "would remove 3 MB" in run_tokclaims("cache")
    with FileLock(store / "locks" / (digest * 4)):
        command = [sys.executable, "-m", "tokclaims", "cache", "--prune"]
        assert b"A study is using" in subprocess.run(command, capture_output=True).stderr
    assert "Removed 3 MB" in run_tokclaims("cache --prune")
    assert before - set(store.rglob("*")) == {store / name for name in outdated}
