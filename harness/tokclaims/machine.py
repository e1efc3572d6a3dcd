"""The CPU threads and GPUs available to this process."""

import os

lazy import torch

from tokclaims.errors import InputError


def get_thread_count() -> int:
    """Return `TOKCLAIMS_THREADS`, or by default the number of usable cores."""
    return _read_positive_integer("TOKCLAIMS_THREADS") or os.process_cpu_count() or 1


def get_jobs_per_gpu() -> int:
    """Return `TOKCLAIMS_JOBS_PER_GPU`, the most concurrent jobs on one GPU, or by default 1."""
    return _read_positive_integer("TOKCLAIMS_JOBS_PER_GPU") or 1


def get_visible_gpus() -> list[str]:
    """Return a value of `CUDA_VISIBLE_DEVICES` for each GPU that this process may use.

    The list has one entry even without a GPU, so that a job starts and torch reports the cause.
    """
    count = max(torch.cuda.device_count(), 1)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return list(map(str, range(count))) if visible is None else visible.split(",")[:count]


def _read_positive_integer(variable: str) -> int | None:
    """Parse the environment variable `variable`. Return None if it is unset or empty."""
    value = os.environ.get(variable)
    if not value:
        return None
    if not value.isdecimal() or not int(value):
        raise InputError(f"{variable} is {value!r}. Give a whole number, 1 or more.")
    return int(value)
