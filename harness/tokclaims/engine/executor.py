"""Running jobs: the process that finds results missing takes the study's lock and runs them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock

from tokclaims.engine import artifacts
from tokclaims.engine.artifacts import Artifact
from tokclaims.engine.jobs import Job
from tokclaims.engine.pools import JobFuture, LocalPool, Pool
from tokclaims.engine.progress import JobProgress
from tokclaims.engine.store import hash_bytes, hash_key, read_entry, suppress_read_only_error
from tokclaims.engine.versions import get_version_name
from tokclaims.errors import InputError

_MAX_MEMOIZED_BYTES = 10_000_000


class Executor:
    """Run jobs and load their results from `store_directory`.

    `study` names the lock, `cluster` is a Dask scheduler's address or None for local processes,
    and `terminal` receives a progress bar. The pool starts with the first missing job and lasts
    until `close`.
    """

    def __init__(
        self,
        store_directory: Path,
        study: str,
        cluster: str | None = None,
        terminal: TextIO | None = None,
    ) -> None:
        self.store_directory = store_directory
        self._lock = FileLock(store_directory / "locks" / hash_key(study))
        self._cluster = cluster
        self._terminal = terminal
        self._pool: Pool | None = None
        self._exit_stack = ExitStack()
        self._completed: dict[Job, Artifact] = {}
        # Consecutive checks request the same few results.
        self._load_memoized = lru_cache(32)(Artifact.load_result)
        self._failed: dict[Job, BaseException] = {}  # so that later checks do not retry them

    def get_result[R](self, job: Job[R]) -> R:
        return self.get_results([job])[0]

    def get_results[R](self, jobs: list[Job[R]]) -> list[R]:
        """Return the result of each of `jobs`, first running those that the store lacks."""
        self.run_jobs(jobs)
        return [self.load_artifact(self._completed[job]) for job in jobs]

    def load_artifact[R](self, artifact: Artifact[R]) -> R:
        """Return the result that `artifact` holds. Small results are memoized."""
        is_small = artifact.path.is_file() and artifact.path.stat().st_size < _MAX_MEMOIZED_BYTES
        return self._load_memoized(artifact) if is_small else artifact.load_result()

    def run_jobs(self, jobs: Iterable[Job]) -> None:
        """Ensure that the results of `jobs` and their dependencies are in the store."""
        jobs = list(jobs)
        with _translate_errors():
            if self._find_missing_jobs(jobs):
                with self._lock:  # the previous holder may have run the jobs
                    if missing := self._find_missing_jobs(jobs):
                        self._run_pending_jobs(missing)

    def has_missing_jobs(self, jobs: Iterable[Job]) -> bool:
        with _translate_errors():
            return bool(self._find_missing_jobs(list(jobs)))

    def run_gpu_check(self, check: Callable[[], None]) -> None:
        with _translate_errors(), self._lock, self._use_pool() as pool:
            pool.run_gpu_check(check)

    @contextmanager
    def lock_store(self) -> Iterator[Path]:
        """Yield the store directory under the study's lock, or unlocked if it is read-only."""
        with _translate_errors(), ExitStack() as stack:
            with suppress_read_only_error():
                stack.enter_context(self._lock)
            yield self.store_directory

    def store_artifact[R](self, result: R) -> Artifact[R]:
        with _translate_errors():
            return artifacts.store_artifact(
                result, self.store_directory / "contents" / get_version_name(artifacts.__name__)
            )

    def close(self) -> None:
        self._pool = None
        self._exit_stack.close()

    def _get_result_path(self, job: Job) -> Path:
        return (
            self.store_directory
            / "work"
            / get_version_name(*job.modules)
            / job.bind_inputs(self._completed).compute_key()
        )

    def _is_ready(self, job: Job) -> bool:
        return all(dependency in self._completed for dependency in job.get_dependencies())

    def _is_stored(self, job: Job) -> bool:
        """Return whether `job` is complete, looking in the store once its inputs are known."""
        is_unresolved = job not in self._completed and self._is_ready(job)
        if is_unresolved and (data := read_entry(path := self._get_result_path(job))) is not None:
            self._completed[job] = Artifact(path, hash_bytes(data), job.result_type)
        return job in self._completed

    def _find_missing_jobs(self, jobs: list[Job]) -> list[Job]:
        """Return the missing `jobs` and dependencies, in topological order."""
        missing: dict[Job, None] = {}

        def visit_job(job: Job) -> None:
            if job in self._failed:
                raise self._failed[job]
            if job not in self._completed and job not in missing:
                for dependency in job.get_dependencies():
                    visit_job(dependency)
                if not self._is_stored(job):
                    missing[job] = None

        for job in jobs:
            visit_job(job)
        return list(missing)

    def _pop_ready_batches(self, pending: list[Job], progress: JobProgress) -> list[list[Job]]:
        """Remove the jobs with complete inputs from `pending`, and batch those not stored."""
        batches: dict[Job, list[Job]] = {}
        # The filter is lazy, so a job found in the store makes its dependents ready.
        for job in filter(self._is_ready, list(pending)):
            if self._is_stored(job):
                progress.record_cached(job)
            else:
                batches.setdefault(job.get_batch_key(), []).append(job)
            pending.remove(job)
        return list(batches.values())

    def _run_pending_jobs(self, pending: list[Job]) -> None:
        submitted: dict[JobFuture, list[Job]] = {}
        try:
            with (
                self._use_pool() as pool,
                closing(JobProgress(pending, self._terminal)) as progress,
            ):
                while pending or submitted:
                    for batch in self._pop_ready_batches(pending, progress):
                        bound_jobs = {
                            self._get_result_path(job): job.bind_inputs(self._completed)
                            for job in batch
                        }
                        submitted[pool.submit_batch(bound_jobs)] = batch
                    for future in pool.wait_for_any(list(submitted)):
                        self._completed.update(zip(submitted[future], future.result(), strict=True))
                        progress.record_finished(submitted.pop(future))
        except Exception as error:
            self._failed |= dict.fromkeys(chain(pending, *submitted.values()), error)
            raise

    @contextmanager
    def _use_pool(self) -> Iterator[Pool]:
        """Yield the pool. A failure shuts it down; success releases only its GPUs."""
        with self._exit_stack:
            pool = self._pool or self._exit_stack.enter_context(self._create_pool())
            self._pool = None
            yield pool
            pool.release_gpus()
            self._pool = pool
            self._exit_stack = self._exit_stack.pop_all()

    def _create_pool(self) -> Any:
        if not self._cluster:
            return LocalPool()
        try:
            from tokclaims.engine.cluster import ClusterPool
        except ImportError:
            raise InputError(
                "--cluster needs Dask: install tokclaims with its `cluster` extra."
            ) from None
        return ClusterPool(self._cluster)


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Raise I/O errors and worker crashes as `InputError`, with a remedy and no traceback."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"The store cannot be used: {error}. Free some space, make it writable, or move it "
            "with TOKCLAIMS_CACHE. Finished work is kept."
        ) from None
    except futures.BrokenExecutor, MemoryError:
        raise InputError(
            "A worker was killed or ran out of memory. Run again, with fewer at once if need be: "
            "TOKCLAIMS_THREADS=1. Finished work is kept."
        ) from None
