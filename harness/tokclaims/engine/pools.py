"""The pool interface, and the local pool: one process per core and one or more per GPU."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any, Protocol

from tokclaims.engine.artifacts import Artifact
from tokclaims.engine.jobs import Job, run_job_batch
from tokclaims.machine import get_jobs_per_gpu, get_thread_count, get_visible_gpus

JobBatch = dict[Path, Job]  # bound jobs that run in one call, by result path
JobFuture = futures.Future[list[Artifact]]

_MAX_WINDOWS_WORKERS = 61  # as `ProcessPoolExecutor` documents


class Pool(Protocol):
    def submit_batch(self, batch: JobBatch) -> JobFuture: ...

    def wait_for_any(self, submitted: Sequence[JobFuture]) -> set[JobFuture]:
        """Block until one of `submitted` is done, and return all that are."""

    def run_gpu_check(self, check: Callable[[], None]) -> None:
        """Call `check` in the workers that run GPU jobs."""

    def release_gpus(self) -> None: ...


class _InProcessExecutor(futures.Executor):
    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Any:
        future: futures.Future[Any] = futures.Future()
        future.set_result(function(*arguments))
        return future


class LocalPool(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        # With one thread, a worker process would only add start-up time.
        self._cpu_pool: futures.Executor = _InProcessExecutor()
        if get_thread_count() > 1:
            self._cpu_pool = self.enter_context(_create_process_pool(get_thread_count()))
        self._gpu_pool: futures.Executor | None = None
        self._gpu_exit_stack = self.enter_context(ExitStack())

    def submit_batch(self, batch: JobBatch) -> JobFuture:
        on_gpu = any(job.on_gpu for job in batch.values())
        pool = self._get_gpu_pool() if on_gpu else self._cpu_pool
        return pool.submit(run_job_batch, batch, get_thread_count())

    def wait_for_any(self, submitted: Sequence[JobFuture]) -> set[JobFuture]:
        return futures.wait(submitted, return_when=futures.FIRST_COMPLETED).done

    def run_gpu_check(self, check: Callable[[], None]) -> None:
        for future in [self._get_gpu_pool().submit(check) for _ in get_visible_gpus()]:
            future.result()

    def release_gpus(self) -> None:
        self._gpu_pool = None
        self._gpu_exit_stack.close()

    def _get_gpu_pool(self) -> futures.Executor:
        if not self._gpu_pool:
            # Round-robin order, so that every GPU has a worker before any GPU has two.
            gpu_ids = get_visible_gpus() * get_jobs_per_gpu()
            pool_context = _create_process_pool(len(gpu_ids), gpu_ids)
            self._gpu_pool = self._gpu_exit_stack.enter_context(pool_context)
        return self._gpu_pool


@contextmanager
def _create_process_pool(
    worker_count: int, gpu_ids: Sequence[str] = ()
) -> Iterator[futures.Executor]:
    """Yield a pool of `worker_count` processes, each taking one of `gpu_ids` if there are any."""
    context = multiprocessing.get_context("spawn")
    parent_pipe, write_end = context.Pipe(duplex=False)
    free_gpus = context.SimpleQueue() if gpu_ids else None
    for gpu in gpu_ids:
        free_gpus.put(gpu)  # type: ignore[union-attr]
    if sys.platform == "win32":
        worker_count = min(worker_count, _MAX_WINDOWS_WORKERS)
    pool = futures.ProcessPoolExecutor(
        worker_count, context, _init_worker, (parent_pipe, free_gpus)
    )
    with parent_pipe, write_end:
        try:
            yield pool
        except BaseException:
            write_end.close()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


def _init_worker(parent_pipe: Connection, free_gpus: SimpleQueue[str] | None) -> None:
    """Claim a GPU from `free_gpus`, and exit on EOF from `parent_pipe`.

    EOF means that the parent closed the pipe or died.
    """

    def exit_on_eof() -> None:
        with suppress(EOFError, OSError):
            parent_pipe.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_on_eof, daemon=True).start()
    if free_gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = free_gpus.get()
