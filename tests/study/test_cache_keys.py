"""An edit invalidates the jobs and kernels that depend on it, and no others."""

import shutil
from collections import Counter

import pytest

from tests import small_project
from tokclaims.engine import pools, versions
from tokclaims.engine.jit import _KernelCache
from tokclaims.tokenisers.bottom_up import merging


def clear_version_caches():
    versions.compute_code_version.cache_clear()
    versions._read_source.cache_clear()


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of the package, from which cache keys are computed. It is never imported."""
    copy = shutil.copytree(
        versions.PACKAGE_DIRECTORY, tmp_path / "tokclaims", ignore=shutil.ignore_patterns("*.pyc")
    )
    monkeypatch.setattr(versions, "PACKAGE_DIRECTORY", copy)
    clear_version_caches()
    yield copy
    clear_version_caches()


@pytest.fixture(scope="module")
def trained_project(tmp_path_factory, isolated_store):
    project = small_project.Project(
        tmp_path_factory.mktemp("trained"), small_project.SMALL_PROFILE, ["search_dominates"]
    )
    project.use_empty_store()
    project.run_claims("--corpus=text.jsonl")
    return project


@pytest.fixture
def count_rerun_jobs(trained_project, monkeypatch):
    """A function that reruns the study and counts the jobs that ran, by function name."""
    run_job_batch = pools.run_job_batch
    job_counts = Counter()

    def record_batch(jobs, _thread_count):
        job_counts.update(job.function.__name__ for job in jobs.values())
        return run_job_batch(jobs)

    def rerun_study():
        job_counts.clear()
        clear_version_caches()
        trained_project.run_claims("--corpus=text.jsonl")
        return job_counts

    monkeypatch.setattr(pools, "run_job_batch", record_batch)
    return rerun_study


def append_line(path, line):
    with path.open("a") as file:
        print(line, file=file)


@pytest.mark.parametrize(
    ("modules", "expected"),
    [
        ("models/scoring", {"score_text": 16}),
        ("data/readers/formats data/splits models/llama tokenisers/methods", {}),
        ("models/training", {"train_neural_model": 12, "score_text": 16}),
        ("data/chunks", {"encode_training_text": 4, "encode_evaluation_text": 4}),
        ("tokenisers/bottom_up/heaps", {"train_tokeniser": 2}),
        ("tokenisers/top_down/lattice", {"train_tokeniser": 2}),
    ],
)
def test_a_code_edit_reruns_only_dependent_jobs(package, count_rerun_jobs, modules, expected):
    """A tokeniser or token ids that are rebuilt with identical content retrain no model."""
    for module in modules.split():
        append_line(package / f"{module}.py", "EDITED = True")
    assert count_rerun_jobs() == expected


def test_editing_every_comment_and_docstring_reruns_nothing(package, count_rerun_jobs):
    for path in package.rglob("*.py"):
        source = path.read_text("utf-8")
        edited = source.replace('"""', '"""Edited. ', 1) if source.startswith('"""') else source
        path.write_text("# Edited.\n\n" + edited, "utf-8")
    assert count_rerun_jobs() == {}


def test_editing_a_helper_behind_a_relative_import_retrains(package, count_rerun_jobs):
    helper = package / "tokenisers/bottom_up/helper.py"
    helper.write_text("LIMIT = 1\n")
    append_line(helper.with_name("heaps.py"), "from .helper import LIMIT")
    count_rerun_jobs()
    helper.write_text("LIMIT = 2\n")
    assert count_rerun_jobs() == {"train_tokeniser": 2}


def test_a_kernel_key_covers_its_inlined_tables_and_functions(package):
    def compute_key():
        clear_version_caches()
        return _KernelCache(merging._run_stage.py_func).version

    original_key = compute_key()
    append_line(package / "data/readers/formats.py", "EDITED = True")
    assert compute_key() == original_key
    keys = {original_key}
    for module in ("data/pretokens/alphabet.py", "tokenisers/bottom_up/heaps.py"):
        append_line(package / module, "EDITED = True")
        keys.add(compute_key())
    assert len(keys) == 3


def test_a_kernel_key_ignores_edits_made_after_import(package):
    expected = versions.get_version_name(merging.__name__)
    clear_version_caches()
    kernel_cache = _KernelCache(merging._run_stage.py_func)
    append_line(package / "tokenisers/bottom_up/heaps.py", "EDITED = True")
    assert kernel_cache.version == expected
