"""Signals, corruption, concurrent runs and clusters never change a verdict or lose work."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests import small_project
from tokclaims.data.pretokens import counts
from tokclaims.engine.store import get_cache_directory
from tokclaims.suite import SUITE_DIRECTORY

CLAIMS = "search_dominates", "search_at_large_vocabulary"
CORPUS = "--corpus=text.jsonl"


def create_project(directory):
    project = small_project.Project(directory, small_project.SMALL_PROFILE, CLAIMS)
    project.use_empty_store()
    return project


def get_artifact_mtimes(project):
    return {name: path.stat().st_mtime_ns for name, path in project.find_job_artifacts().items()}


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory, isolated_store):
    project = create_project(tmp_path_factory.mktemp("reference"))
    project.run_claims(CORPUS)
    return project


@pytest.fixture
def project(reference_run, tmp_path):
    return create_project(tmp_path)


def stop_process(process, signal_number):
    """Send `signal_number`, and wait until `process` and its workers have exited."""
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal_number)
    process.communicate()
    wait_until(
        lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers)
    )


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_stopped_run_keeps_the_last_report_and_its_finished_work(
    project, reference_run, signal_number
):
    shutil.copytree(reference_run.directory / "reports", project.directory / "reports")
    process = project.start_claims_process(
        CORPUS, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    wait_until(lambda: len(project.find_job_artifacts()) > 8)
    stop_process(process, signal_number)
    assert process.returncode == (2 if signal_number == signal.SIGINT else -signal_number)
    assert project.read_report_files() == reference_run.read_report_files()
    finished = get_artifact_mtimes(project)
    project.run_claims(CORPUS)
    assert project.read_report_files() == reference_run.read_report_files()
    assert finished.items() < get_artifact_mtimes(project).items()


@pytest.mark.large
def test_twenty_kills_at_random_moments(reference_run, tmp_path):
    rng, run_seconds = random.Random(0), 0
    for number in range(21):
        (directory := tmp_path / str(number)).mkdir()
        project, start = create_project(directory), time.monotonic()
        if number:
            process = project.start_claims_process(CORPUS)
            time.sleep(rng.uniform(0, run_seconds))
            stop_process(process, signal.SIGKILL)
        project.start_claims_process(CORPUS).communicate()
        run_seconds = run_seconds if number else time.monotonic() - start
        assert project.read_report_files() == reference_run.read_report_files()


def test_two_concurrent_runs_agree(project, reference_run):
    (project.suite_directory / "test_search_dominates.py").unlink()
    project.environment["TOKCLAIMS_THREADS"] = "1"
    processes = [project.start_claims_process(CORPUS), project.start_claims_process(CORPUS, "-n1")]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert project.read_report()["claims"] == reference_run.read_report()["claims"][1:]
    assert all(
        project.read_report_files()[f"reports/mini-text/{name}"]
        for name in project.read_report()["files"]
    )


def corrupt_files(paths):
    rng, other_content = random.Random(0), paths[1].read_bytes()
    for path in paths:
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(rng.choice([data, data[: len(data) // 2], b"", other_content]))


def test_corrupt_results_and_text_are_rebuilt(project, reference_run):
    for name in ("work", "contents"):
        shutil.copytree(
            reference_run.directory / "store" / name, project.directory / "store" / name
        )
    corrupt_files(
        [
            *sorted(project.find_job_artifacts().values())[::3],
            *project.directory.glob("store/contents/*/*"),
        ]
    )
    project.run_claims(CORPUS)
    assert project.read_report_files() == reference_run.read_report_files()


def test_corrupt_kernels_and_character_tables_are_rebuilt(reference_run, tmp_path):
    for name in ("kernels", "characters"):
        shutil.copytree(
            get_cache_directory() / name, tmp_path / name, ignore=shutil.ignore_patterns(".*")
        )
    kernel_directory = tmp_path / "kernels" / counts._copy_spans._cache.version
    corrupt_files([*tmp_path.glob("characters/*/*"), *kernel_directory.iterdir()])
    script = (
        "from tests.texts import count_documents\n"
        "print(count_documents(['é a a']).to_sorted().as_dict())"
    )
    environment = os.environ | {"TOKCLAIMS_CACHE": str(tmp_path)}
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=SUITE_DIRECTORY, env=environment
    )
    assert output.decode().strip() == str({b" a": 2, "é".encode(): 1})


def test_a_store_that_cannot_be_written_is_an_error_without_a_traceback(project, reference_run):
    shutil.copytree(reference_run.directory / "reports", project.directory / "reports")
    (project.directory / "store" / "contents").write_text("in the way")
    output = project.run_claims(CORPUS, status=3)
    assert "TOKCLAIMS_CACHE" in output
    assert "Traceback" not in output
    assert project.read_report_files() == reference_run.read_report_files()


def test_a_cluster_that_loses_a_worker_gives_the_same_study(project, reference_run):
    from distributed import LocalCluster

    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "threads_per_worker": 1,
        "silence_logs": 50,
    }
    with LocalCluster(n_workers=1, **options) as cluster:
        process = project.start_claims_process(CORPUS, "--cluster", cluster.scheduler_address)
        wait_until(
            lambda: (
                len(project.find_job_artifacts()) > 10
                and all(w.processing for w in list(cluster.scheduler.workers.values()))
            )
        )
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        output, _ = process.communicate()
    assert process.returncode == 0, output
    assert project.read_report_files() == reference_run.read_report_files()
    assert {n: p.read_bytes() for n, p in project.find_job_artifacts().items()} == {
        n: p.read_bytes() for n, p in reference_run.find_job_artifacts().items()
    }


def test_a_model_that_needs_a_gpu_stops_the_run_before_any_work(project):
    (project.directory / "mini.toml").write_text(small_project.SMALL_PROFILE + 'device = "cuda"\n')
    project.environment["CUDA_VISIBLE_DEVICES"] = ""
    assert "cannot run on a GPU here" in project.run_claims(CORPUS, status=3)
    assert project.find_job_artifacts() == {}
