"""`--released-dir`, and the command that an untested check recommends."""

import re
import shlex
import shutil

import pytest

from claims import test_every_string_encodable, test_search_dominates
from fixtures.remedies import format_remedy
from fixtures.study import PROFILE_DIRECTORY
from tests import small_project
from tests.commands.runner import run_tokclaims
from tests.fake_catalogue import DIRECTORY_VARIABLE
from tokclaims.data.sources.catalogue import RELEASED_FILES
from tokclaims.study.arguments import Options
from tokclaims.study.study_run import StudyRun

MAIN_FILES = [file for name, file in RELEASED_FILES.items() if "_" not in name]


@pytest.fixture
def project(fakes_directory, tmp_path):
    """A project beside a clone of the latest commit, which lacks the six ablation files."""
    shutil.copytree(
        fakes_directory / "released",
        tmp_path / "clone/tokenizers",
        ignore=shutil.ignore_patterns("*_*"),
    )
    return small_project.Project(
        tmp_path,
        small_project.TOKENISERS_ONLY_PROFILE,
        ["every_string_encodable", "top_down_approximations"],
        **{DIRECTORY_VARIABLE: str(fakes_directory)},
    )


def list_untested(claim):
    return {c["id"]: c["reason"] for c in claim["checks"] if c["outcome"] == "untested"}


@pytest.mark.parametrize("directory", ["clone", "clone/tokenizers"])
def test_clone_without_ablations_leaves_only_their_checks_untested(project, directory):
    project.run_claims("--corpus=text.jsonl", "--released-dir", directory)
    assert project.read_report()["study"] == "mini-released-text"
    assert project.read_claim_entry("every-string-encodable")["verdict"] == "Confirmed"
    assert {source["status"] for source in project.read_report()["provenance"]["sources"]} == {
        "verified"
    }
    untested = list_untested(project.read_claim_entry("top-down-approximations"))
    reasons = [reason for name, reason in untested.items() if name.startswith("released")]
    assert len(reasons) == 3
    assert all("check out commit e4119ab0 in the clone" in reason for reason in reasons)
    assert "overlap[UnigramLM-rate-1]" not in untested
    assert not any(
        str(project.directory).encode() in data for data in project.read_report_files().values()
    )


def test_directory_without_released_files_is_a_usage_error(project):
    assert "no released tokeniser is there" in project.run_claims("--released-dir=suite", status=4)


def test_remedy_names_the_claim_and_its_download_size():
    remedy = format_remedy(
        StudyRun(Options(), PROFILE_DIRECTORY), test_every_string_encodable, "replication-short"
    )
    megabytes = sum(file.approximate_bytes for file in MAIN_FILES) / 1e6
    assert remedy == (
        "run `tokclaims run every-string-encodable --profile replication-short --fetch`, "
        f"which downloads about {megabytes:.3g} MB and trains nothing"
    )


def test_remedy_omits_fetch_when_the_evidence_is_present(fakes_directory, project):
    project.environment["TOKCLAIMS_MIRROR"] = str(fakes_directory)
    (project.suite_directory / "test_top_down_approximations.py").unlink()
    project.run_claims()
    (missing,) = project.read_claim_entry("every-string-encodable")["missing"]
    command, cost = re.fullmatch("run `(.*)`, which (.*)", missing["remedy"]).groups()
    assert cost == "downloads nothing and trains nothing"
    _, _, _, *options = shlex.split(command)
    assert options == ["--profile", "replication-short"]
    assert "20 held" in project.run_claims(*options)


def test_remedy_counts_the_models_that_plan_lists():
    remedy = format_remedy(StudyRun(Options(), PROFILE_DIRECTORY), test_search_dominates, "quick")
    run_count, flops = re.search(r"(\d+) runs, about (\S+) FLOPs", run_tokclaims("plan")).groups()
    assert remedy.endswith(f"{run_count} models ({float(flops):.1e} FLOPs, on the CPU)")
