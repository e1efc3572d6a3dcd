"""A job is a pure function of its arguments, and its result is an artifact in the store."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel

from tokclaims.engine.artifacts import Artifact, encode_result
from tokclaims.engine.store import hash_bytes, hash_key, write_entry
from tokclaims.engine.versions import compute_code_version
from tokclaims.errors import InputError


@dataclasses.dataclass(frozen=True)
class Job[R]:
    """A deferred call. A job in `arguments`, even inside a tuple, is passed as its `Artifact`."""

    function: Callable[..., R | list[R]]
    arguments: tuple[Any, ...]
    extra_modules: tuple[str, ...] = ()  # dynamically imported, but part of the cache key
    resumable: bool = False  # the function takes a checkpoint's path after its arguments
    #: Jobs that differ only in their last argument are run in one call: the function takes a list
    #: of those, and returns a list of results.
    batched: bool = False
    threaded: bool = False  # long-running, with a result independent of the thread count
    on_gpu: bool = False  # requires exclusive use of a GPU

    @property
    def result_type(self) -> type[R]:
        return_type = get_type_hints(self.function)["return"]
        return get_args(return_type)[0] if self.batched else return_type

    @property
    def modules(self) -> tuple[str, ...]:
        return self.function.__module__, __name__, *self.extra_modules

    def get_batch_key(self) -> Job[R]:
        return dataclasses.replace(self, arguments=self.arguments[:-1]) if self.batched else self

    def get_dependencies(self) -> list[Job[Any]]:
        return list(_iter_nested_jobs(self.arguments))

    def bind_inputs(self, artifacts: Mapping[Job[Any], Artifact[Any]]) -> Job[R]:
        """Return a copy with each dependency replaced by its entry in `artifacts`."""
        return dataclasses.replace(
            self, arguments=_replace_jobs_with_artifacts(self.arguments, artifacts)
        )

    def compute_key(self) -> str:
        """Return the cache key. The inputs must be bound already."""
        return hash_key(
            self.function.__name__,
            compute_code_version(*self.modules),
            _to_json_value(self.arguments),
        )


def run_job_batch[R](jobs: Mapping[Path, Job[R]], thread_count: int = 1) -> list[Artifact[R]]:
    """Run one batch of bound `jobs`, keyed by result path, and store their results.

    Only a `threaded` job uses `thread_count`. Raise `InputError` if this process computes a
    different cache key from the submitter's.
    """
    path, job = next(iter(jobs.items()))
    if job.compute_key() != path.name:
        raise InputError(
            "A worker's tokclaims source or libraries differ from those of this run. Do not edit "
            "them during a run; on a cluster, install the same versions everywhere."
        )
    os.environ.update(
        TOKCLAIMS_THREADS=str(thread_count if job.threaded else 1), TOKENIZERS_PARALLELISM="false"
    )
    checkpoint = path.with_suffix(".checkpoint")
    results: Any
    if job.batched:
        last_arguments = [member.arguments[-1] for member in jobs.values()]
        results = job.function(*job.arguments[:-1], last_arguments)
    else:
        results = [job.function(*job.arguments, *([checkpoint] if job.resumable else []))]
    artifacts = []
    for path, data in zip(jobs, map(encode_result, results), strict=True):
        write_entry(path, data)
        artifacts.append(Artifact(path, hash_bytes(data), job.result_type))
    checkpoint.unlink(missing_ok=True)
    return artifacts


def _iter_nested_jobs(value: Any) -> Iterator[Job[Any]]:
    if isinstance(value, Job):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _iter_nested_jobs(item)


def _replace_jobs_with_artifacts(value: Any, artifacts: Mapping[Job[Any], Artifact[Any]]) -> Any:
    if not isinstance(value, tuple):
        return artifacts[value] if isinstance(value, Job) else value
    return getattr(value, "_make", tuple)(
        _replace_jobs_with_artifacts(item, artifacts) for item in value
    )


def _to_json_value(value: Any) -> Any:
    if hasattr(value, "digest"):
        return value.digest
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value):
        return _to_json_value(tuple(vars(value).values()))
    return [_to_json_value(item) for item in value] if isinstance(value, tuple) else value
