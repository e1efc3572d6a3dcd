import io
import itertools
import logging
from types import SimpleNamespace

import pytest

from tests import small_project
from tokclaims.engine import progress
from tokclaims.engine.jobs import Job

TEST_MODULE = """
from tests.engine.test_progress import count_words
from tokclaims.engine.jobs import Job
from tokclaims.verdicts import *

CLAIM = Claim("toy", "Jobs run")

@expect(Above("0"))
def test_jobs(study, check):
    check(len(study.executor.get_results([Job(count_words, (n,)) for n in range(2)])))
"""


def count_words(index) -> bytes:
    return b"counts"


def train_model(index) -> bytes:
    return b"weights"


def test_time_left_is_extrapolated_by_job_type(monkeypatch, caplog):
    clock = itertools.accumulate([0, 2, 100, 2, 100])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    caplog.set_level(logging.INFO, progress.logger.name)
    counts = [Job(count_words, (index,)) for index in range(3)]
    models = [Job(train_model, (index,)) for index in range(3)]
    job_progress = progress.JobProgress(counts + models)
    job_progress.record_finished(counts[:1])
    job_progress.record_finished(models[:1])
    job_progress.record_finished(counts[1:])
    job_progress.record_cached(models[1])
    job_progress.record_finished(models[2:])
    assert caplog.messages == [
        "Running 6 jobs",
        "[1/6] count words: 00:02 elapsed, about 00:10 left",
        "[2/6] train model: 01:42 elapsed, about 03:24 left",
        "[4/6] count words: 01:44 elapsed, about 03:20 left",
        "[6/6] train model: 03:24 elapsed, about 00:00 left",
    ]


def test_a_terminal_gets_a_bar():
    terminal = io.StringIO()
    progress.JobProgress([Job(count_words, (0,))], terminal).close()
    assert "| 0/1 [" in terminal.getvalue()


@pytest.fixture
def project(tmp_path):
    project = small_project.Project(tmp_path, small_project.TOKENISERS_ONLY_PROFILE, only=[])
    (project.suite_directory / "test_toy.py").write_text(TEST_MODULE)
    project.use_empty_store()
    return project


def test_jobs_are_logged_despite_capture_and_a_cached_run_logs_nothing(project):
    assert "\nRunning 2 jobs\n[1/2] count words: " in project.run_claims()
    assert "Running" not in project.run_claims()


def test_an_xdist_worker_logs_its_jobs(project):
    project.environment["TOKCLAIMS_THREADS"] = "1"
    output, _ = project.start_claims_process("-n1").communicate()
    assert output.count("[2/2] count words: ") == 1, output
