"""`TOKCLAIMS_JOBS_PER_GPU`, with a mocked device count."""

import os
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from tokclaims.engine.executor import Executor
from tokclaims.engine.jobs import Job
from tokclaims.errors import InputError

BARRIER_TIMEOUT_SECONDS = 60


class Worker(NamedTuple):
    gpu: str
    process_id: int


def wait_for_workers(barrier_directory, worker_count, job_index) -> Worker:
    """Block until `worker_count` distinct processes have each started a job."""
    Path(barrier_directory, str(os.getpid())).touch()
    deadline = time.monotonic() + BARRIER_TIMEOUT_SECONDS
    while len(list(Path(barrier_directory).iterdir())) < worker_count:
        assert time.monotonic() < deadline, f"job {job_index} timed out at the barrier"
        time.sleep(0.01)
    return Worker(os.environ["CUDA_VISIBLE_DEVICES"], os.getpid())


@pytest.fixture
def executor(tmp_path, monkeypatch, in_process_jobs):
    monkeypatch.setattr("tokclaims.engine.pools.get_visible_gpus", lambda: ["5", "7"])
    with closing(Executor(tmp_path, "study")) as executor:
        yield executor


def test_each_gpu_runs_the_requested_number_of_jobs_concurrently(executor, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKCLAIMS_JOBS_PER_GPU", "2")
    (barrier_directory := tmp_path / "barrier").mkdir()
    jobs = [
        Job(wait_for_workers, (str(barrier_directory), 4, index), on_gpu=True) for index in range(8)
    ]
    executor.run_jobs(jobs)
    workers = {executor.get_result(job) for job in jobs}
    assert Counter(worker.gpu for worker in workers) == {"5": 2, "7": 2}


@pytest.mark.parametrize("value", ["0", "-1", "1.5", "all"])
def test_an_invalid_job_count_is_rejected_by_the_initial_gpu_check(executor, monkeypatch, value):
    monkeypatch.setenv("TOKCLAIMS_JOBS_PER_GPU", value)
    with pytest.raises(InputError, match=f"TOKCLAIMS_JOBS_PER_GPU is '{value}'"):
        executor.run_gpu_check(os.getpid)
