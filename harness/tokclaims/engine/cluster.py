"""Jobs on a Dask cluster, whose workers may expire long before a job ends."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask
from distributed import Client, KilledWorker

from tokclaims.engine.artifacts import Artifact
from tokclaims.engine.jobs import run_job_batch
from tokclaims.engine.pools import JobBatch, JobFuture
from tokclaims.errors import InputError

# After this many attempts from the same checkpoint, the job is assumed to crash its workers.
MAX_ATTEMPTS_WITHOUT_PROGRESS = 3
CONNECT_TIMEOUT_SECONDS = 20
POLL_SECONDS = 5.0
_NO_WORKERS_TIMEOUT_KEY = "distributed.scheduler.no-workers-timeout"
_DEFAULT_NO_WORKERS_TIMEOUT = "12 hours"  # Dask's default is no timeout

# A Dask worker may have several threads, but only one GPU and one torch random state.
_JOB_LOCK = threading.Lock()


class ClusterPool(ExitStack):
    """A `Pool` on the Dask scheduler at `address`.

    Dask fails a task that has lost a few workers, even if they expired on schedule or the task was
    only queued on them. This pool resubmits it, and counts only attempts that made no progress.
    """

    def __init__(self, address: str) -> None:
        super().__init__()
        try:
            self._client = self.enter_context(
                Client(address, set_as_default=False, timeout=CONNECT_TIMEOUT_SECONDS)
            )
        except (OSError, ValueError) as error:
            raise InputError(f"--cluster {address}: no Dask scheduler answers ({error}).") from None
        self._dask_executor = self._client.get_executor(pure=False)
        self._attempts: dict[JobFuture, tuple[JobBatch, JobFuture]] = {}

    def submit_batch(self, batch: JobBatch) -> JobFuture:
        _get_attempt_log_path(batch).unlink(missing_ok=True)
        future = JobFuture()
        self._attempts[future] = batch, self._dask_executor.submit(_run_attempt, batch)
        return future

    def wait_for_any(self, submitted: Sequence[JobFuture]) -> set[JobFuture]:
        while submitted and not any(future.done() for future in submitted):
            future_by_attempt = {self._attempts[future][1]: future for future in submitted}
            with _translate_errors():
                for attempt in self._wait_for_attempts(list(future_by_attempt)):
                    self._resolve_or_retry(future_by_attempt[attempt])
        return {future for future in submitted if future.done()}

    def run_gpu_check(self, check: Callable[[], None]) -> None:
        with _translate_errors():
            self._wait_for_attempts([self._dask_executor.submit(check)]).pop().result()

    def release_gpus(self) -> None:
        """Do nothing: the GPUs belong to the cluster's workers."""

    def _wait_for_attempts(self, attempts: list[futures.Future[Any]]) -> set[futures.Future[Any]]:
        """Return the finished `attempts`, once there is one. Time out if no worker exists."""
        while not (finished := futures.wait(attempts, POLL_SECONDS, futures.FIRST_COMPLETED).done):
            timeout = dask.config.get(_NO_WORKERS_TIMEOUT_KEY, None) or _DEFAULT_NO_WORKERS_TIMEOUT
            try:
                self._client.wait_for_workers(1, timeout=timeout)
            except TimeoutError:
                raise InputError(
                    f"The cluster has had no worker for {timeout}. Start some, and run again. "
                    "Finished work and checkpoints are kept."
                ) from None
        return finished

    def _resolve_or_retry(self, future: JobFuture) -> None:
        batch, attempt = self._attempts.pop(future)
        if not isinstance(error := attempt.exception(), KilledWorker):
            if error:
                future.set_exception(error)
            else:
                future.set_result(attempt.result())
        elif (
            attempt_count := _count_attempts_without_progress(batch)
        ) < MAX_ATTEMPTS_WITHOUT_PROGRESS:
            self._attempts[future] = batch, self._dask_executor.submit(_run_attempt, batch)
        else:
            name = next(iter(batch.values())).function.__name__
            raise InputError(
                f"A job ({name}) lost its worker {attempt_count} times without saving any "
                "progress, which Dask calls KilledWorker. Check the workers' logs: usually they "
                "need more memory, or a time limit long enough to reach a checkpoint. "
                "Finished work is kept."
            )


def _run_attempt(batch: JobBatch) -> list[Artifact]:
    """Run `batch` on a worker, first logging which checkpoint the attempt starts from."""
    with _JOB_LOCK:
        log_path = _get_attempt_log_path(batch)
        log_path.parent.mkdir(parents=True, exist_ok=True)
        with log_path.open("a") as file:
            print(_get_checkpoint_mtime(batch), file=file)
        artifacts = run_job_batch(batch)
        log_path.unlink(missing_ok=True)
        return artifacts


def _count_attempts_without_progress(batch: JobBatch) -> int:
    log_path = _get_attempt_log_path(batch)
    if not log_path.exists():
        return 0
    return log_path.read_text().split().count(_get_checkpoint_mtime(batch))


def _get_attempt_log_path(batch: JobBatch) -> Path:
    path = next(iter(batch))
    return path.with_name(f".{path.name}.starts")


def _get_checkpoint_mtime(batch: JobBatch) -> str:
    checkpoint = next(iter(batch)).with_suffix(".checkpoint")
    return str(checkpoint.stat().st_mtime_ns) if checkpoint.exists() else "none"


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (futures.CancelledError, OSError, KilledWorker) as error:
        raise InputError(
            f"The cluster was lost ({type(error).__name__}). Check that its scheduler is still "
            "running, and run again. Finished work and checkpoints are kept."
        ) from None
