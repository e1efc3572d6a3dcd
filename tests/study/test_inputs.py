"""A report describes the inputs that were read, and never replaces that of other inputs."""

import json
from itertools import product

import pytest

from fixtures.study import PROFILE_DIRECTORY
from tests import small_project
from tokclaims.data.readers.stream import CorpusReader
from tokclaims.errors import InputError
from tokclaims.study.arguments import Options
from tokclaims.study.provenance import build_input_record, build_provenance
from tokclaims.study.study_run import StudyRun

CLAIM = """
from pathlib import Path
from tokclaims.verdicts import *

CLAIM = Claim("size", "There is text")

@expect(Above("0"))
def test_size(study, check):
    check(study.corpus("eng").train.size)
    if Path("swap.jsonl").exists():
        Path("swap.jsonl").replace("a/data/text.jsonl")
        Path("mini.toml").write_text('extends = "quick"')
"""


@pytest.fixture
def project(tmp_path):
    project = small_project.Project(tmp_path, small_project.TOKENISERS_ONLY_PROFILE, only=[])
    project.use_empty_store()
    (project.suite_directory / "test_size.py").write_text(CLAIM)
    for number, name in enumerate("ab"):
        (tmp_path / name / "data").mkdir(parents=True)
        small_project.write_jsonl(
            tmp_path / name / "data/text.jsonl", small_project.get_paragraphs(number, 9)
        )
    return project


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_inputs_that_change_during_a_run_are_reported_as_they_were_read(project, workers):
    project.run_claims("--corpus=a/data")
    before = project.read_report_files()
    small_project.write_jsonl(project.directory / "swap.jsonl", small_project.get_paragraphs(9, 12))
    project.run_claims("--corpus=a/data", workers)
    assert not (project.directory / "swap.jsonl").exists()
    assert project.read_report_files() == before


def test_workers_that_read_different_text_give_no_report(project, monkeypatch):
    monkeypatch.chdir(project.directory)
    studies = [StudyRun(Options(corpus=[f"{name}/data"]), PROFILE_DIRECTORY) for name in "ab"]
    for study in studies:
        study.corpus("eng")
    with pytest.raises(InputError, match=r"The corpus \(eng\) changed during the run"):
        build_provenance(studies[0], [build_input_record(studies[1])])


def test_text_that_changes_while_it_is_read_is_not_stored(tmp_path, monkeypatch):
    def rewrite_and_read(reader):
        small_project.write_jsonl(path, small_project.get_paragraphs(3, 6))
        return read(reader)

    path = small_project.write_jsonl(tmp_path / "t.jsonl", small_project.get_paragraphs(1, 3))
    read = CorpusReader.iter_batches
    monkeypatch.setattr(CorpusReader, "iter_batches", rewrite_and_read)
    with pytest.raises(InputError, match="changed while"):
        StudyRun(Options(corpus=[str(path)]), PROFILE_DIRECTORY).corpus("eng")


def test_another_corpus_of_the_same_name_is_refused_until_it_is_named(project):
    project.run_claims("--corpus=a/data", "--accept")
    before = project.read_report_files()
    assert "--study NAME" in project.run_claims("--corpus=b/data", status=4)
    assert project.read_report_files() == before
    project.run_claims("--corpus=b/data", "--study=second")
    assert project.read_report_files().items() > before.items()
    assert (
        json.loads(project.read_report_files()["reports/second/verdicts.json"])["study"] == "second"
    )


def test_a_checkpoints_path_stays_out_of_the_report(project):
    (project.suite_directory / "test_size.py").write_text(
        CLAIM.replace("(study, check)", "(downstream, check)").replace(
            'study.corpus("eng").train.size',
            'downstream.bits_per_byte(Arm("gru", order("bpe", 300)), "eng")[0]',
        )
        + "from tokclaims.study.downstream import Arm\nfrom tokclaims.study.retrained import order"
    )
    (project.directory / "mini.toml").write_text(
        small_project.SMALL_PROFILE + 'checkpoint = "/home/someone/{method}-{seed}"'
    )
    project.run_claims("--corpus=a/data")
    assert "bpe-1" in project.read_claim_entry("size")["checks"][0]["reason"]
    assert [name for name, data in project.read_report_files().items() if b"someone" in data] == []


def test_a_corpus_of_special_tokens_alone_gives_a_report(tmp_path):
    project = small_project.Project(tmp_path, small_project.SMALL_PROFILE)
    # Each is under 64 bytes, so none is removed from the held-out text as a shared passage.
    tokens = ["<|endoftext|>", "<|padding|>"]
    documents = ["".join(parts) for count in range(1, 5) for parts in product(tokens, repeat=count)]
    small_project.write_jsonl(tmp_path / "text.jsonl", documents)
    project.run_claims("--corpus=text.jsonl")
    tested = [c["id"] for c in project.read_report()["claims"] if c["verdict"] != "Could not test"]
    assert tested == ["printed-tables"]
