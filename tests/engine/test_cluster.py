"""A Dask cluster of one worker, with Dask's default settings."""

import os
import signal
import threading
import time
from contextlib import closing
from pathlib import Path

import dask
import pytest
from distributed import LocalCluster

from tokclaims.engine import cluster
from tokclaims.engine.executor import Executor
from tokclaims.engine.jobs import Job
from tokclaims.errors import InputError


@pytest.fixture
def local_cluster(monkeypatch):
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 3)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as local:
        yield local


@pytest.fixture
def executor(local_cluster, tmp_path):
    with closing(Executor(tmp_path, "study", local_cluster.scheduler_address)) as executor:
        yield executor


def crash_after_checkpoint(crash_count, checkpoint) -> bytes:
    """Save one step and kill the worker, until that has happened `crash_count` times."""
    steps = checkpoint.read_bytes() if checkpoint.exists() else b""
    if len(steps) < crash_count:
        checkpoint.write_bytes(steps + b"+")
        os.kill(os.getpid(), signal.SIGKILL)
    return steps


def crash_worker(log_path) -> bytes:
    with Path(log_path).open("a") as file:
        file.write("+")
    os.kill(os.getpid(), signal.SIGKILL)


def sleep_one_minute() -> bytes:
    time.sleep(60)


def test_running_and_queued_jobs_survive_five_worker_restarts(executor):
    jobs = [Job(crash_after_checkpoint, (count,), resumable=True) for count in (5, 0)]
    executor.run_jobs(jobs)
    assert list(map(executor.get_result, jobs)) == [b"+++++", b""]
    assert list(executor.store_directory.glob("work/*/.*")) == []


def test_a_job_that_crashes_without_progress_raises_input_error(executor, tmp_path):
    with pytest.raises(
        InputError, match=r"\(crash_worker\) lost its worker 4 times .* more memory"
    ):
        executor.get_result(Job(crash_worker, (str(tmp_path / "log"),)))
    assert (tmp_path / "log").read_text() == "++++"


def test_a_cluster_without_workers_times_out(executor, local_cluster):
    local_cluster.scale(0)
    with (
        dask.config.set({"distributed.scheduler.no-workers-timeout": "1s"}),
        pytest.raises(InputError, match="no worker for 1s"),
    ):
        executor.get_result(Job(sleep_one_minute, ()))


def test_a_lost_scheduler_raises_input_error(executor, local_cluster):
    local_cluster.scale(0)
    threading.Timer(1, local_cluster.close).start()
    with pytest.raises(InputError, match="cluster was lost"):
        executor.get_result(Job(sleep_one_minute, ()))
