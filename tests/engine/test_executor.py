import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from tokclaims.engine import jobs
from tokclaims.engine.artifacts import store_artifact
from tokclaims.engine.executor import Executor
from tokclaims.engine.jobs import Job
from tokclaims.engine.store import get_cache_directory, get_or_create_entry
from tokclaims.errors import InputError
from tokclaims.machine import get_thread_count


class CallRecord(NamedTuple):
    thread_count: int
    word_length: int
    data: bytes = b""


def log_call(log_path, word, *inputs) -> CallRecord:
    with Path(log_path).open("a") as file:
        file.write(f"{word} ")
    if word == "die":
        os._exit(1)
    return CallRecord(get_thread_count(), len(word))


def build_job(tmp_path, word, *inputs):
    return Job(log_call, (str(tmp_path / "log"), word, *inputs))


def run_job(tmp_path, job):
    with closing(Executor(tmp_path, "study")) as executor:
        return executor.get_result(job)


def test_concurrent_executors_run_each_job_once_on_one_thread(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKCLAIMS_THREADS", "2")
    job = build_job(tmp_path, "second", build_job(tmp_path, "first"))
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: run_job(tmp_path, job), range(2))) == [CallRecord(1, 6)] * 2
    assert (tmp_path / "log").read_text() == "first second "


@pytest.mark.usefixtures("in_process_jobs")
def test_a_job_is_keyed_by_the_content_of_its_inputs(tmp_path):
    for word in ("one", "two", "three"):
        run_job(tmp_path, build_job(tmp_path, "model", build_job(tmp_path, word)))
    assert (tmp_path / "log").read_text() == "one model two three model "


def test_a_crashed_job_is_not_retried_and_later_jobs_get_a_new_pool(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKCLAIMS_THREADS", "2")
    with closing(Executor(tmp_path, "study")) as executor:
        for _ in range(2):
            with pytest.raises(InputError, match="A worker was killed"):
                executor.get_result(build_job(tmp_path, "die"))
        assert executor.get_result(build_job(tmp_path, "live")).word_length == 4
    assert (tmp_path / "log").read_text() == "die live "


@pytest.mark.parametrize("value", [b"", b"a\nb", CallRecord(1, 2), CallRecord(1, 2, b"\n{}\n")])
def test_an_artifact_round_trips(tmp_path, value):
    assert store_artifact(value, tmp_path).load_result() == value


def test_a_worker_with_a_different_code_version_rejects_the_job(tmp_path, monkeypatch):
    job = build_job(tmp_path, "word")
    path = tmp_path / job.compute_key()
    monkeypatch.setattr(jobs, "compute_code_version", lambda *modules: "edited")
    with pytest.raises(InputError, match="source or libraries differ"):
        jobs.run_job_batch({path: job})
    assert list(tmp_path.iterdir()) == []


@contextmanager
def make_read_only(directory):
    """Root ignores file modes, so as root the block runs as another user, who owns the files."""
    original_uid = os.geteuid()
    uid = original_uid or 65534
    for path in (directory, *directory.rglob("*")):
        os.chown(path, uid, -1)
        path.chmod(0o500)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(original_uid)


@pytest.mark.usefixtures("in_process_jobs")
def test_a_read_only_store_serves_cached_results_and_stays_read_only(tmp_path, monkeypatch):
    stored_job = build_job(tmp_path, "stored")
    with tempfile.TemporaryDirectory() as name:  # other users cannot enter tmp_path
        store = Path(name)
        monkeypatch.setenv("TOKCLAIMS_CACHE", name)
        expected = run_job(store, stored_job)
        with make_read_only(store), closing(Executor(get_cache_directory(), "study")) as executor:
            with executor.lock_store() as directory:
                assert get_or_create_entry(directory / "work" / "entry", lambda: b"data") == b"data"
            assert executor.get_result(stored_job) == expected
            with pytest.raises(InputError, match=r"Permission denied.*make it writable"):
                executor.get_result(build_job(tmp_path, "missing"))
            assert not any(os.access(p, os.W_OK, effective_ids=True) for p in store.glob("**"))
    assert (tmp_path / "log").read_text() == "stored "


def log_batch(log_path, words) -> list[CallRecord]:
    return [log_call(log_path, "+".join(words))._replace(word_length=len(word)) for word in words]


@pytest.mark.usefixtures("in_process_jobs")
def test_batched_jobs_run_in_one_call_and_are_stored_separately(tmp_path):
    a, bb, ccc = (
        Job(log_batch, (str(tmp_path / "log"), word), batched=True) for word in ("a", "bb", "ccc")
    )
    with closing(Executor(tmp_path, "study")) as executor:
        executor.run_jobs([a, bb])
    assert [run_job(tmp_path, job).word_length for job in (bb, ccc, a)] == [2, 3, 1]
    assert (tmp_path / "log").read_text() == "a+bb a+bb ccc "


def occupy_gpu(log_path, index) -> CallRecord:
    """Hold a lock file for this worker's GPU until a second GPU has been used."""
    gpu = os.environ["CUDA_VISIBLE_DEVICES"]
    (lock_path := Path(log_path).with_name(gpu)).touch(exist_ok=False)
    Path(log_path).with_name(f"used-{gpu}").touch()
    deadline = time.monotonic() + 60
    while len(list(lock_path.parent.glob("used-*"))) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    lock_path.unlink()
    return CallRecord(get_thread_count(), index, gpu.encode())


@pytest.mark.parametrize("thread_count", ["1", "4"])
def test_each_gpu_runs_one_job_at_a_time(tmp_path, monkeypatch, thread_count):
    monkeypatch.setenv("TOKCLAIMS_THREADS", thread_count)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,GPU-7f,absent")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    gpu_jobs = [Job(occupy_gpu, (str(tmp_path / "log"), n), on_gpu=True) for n in range(8)]
    with closing(Executor(tmp_path, "study")) as executor:
        executor.run_jobs(gpu_jobs)
        assert {executor.get_result(job).data for job in gpu_jobs} == {b"5", b"GPU-7f"}
