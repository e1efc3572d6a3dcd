"""Where a model runs: on one thread of the CPU, or on a GPU."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tokclaims.errors import InputError
from tokclaims.models.family import Device


@contextmanager
def use_device(device: Device) -> Iterator[None]:
    """Configure torch for `device`, and raise GPU out-of-memory errors as `InputError`."""
    # Jobs run in parallel: more threads would oversubscribe the cores, and change rounding.
    torch.set_num_threads(1)
    if device == "cuda":
        check_gpu()
        torch.backends.cudnn.allow_tf32 = (
            False  # or a float32 GRU would keep 10 of 23 mantissa bits
        )
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU has too little memory for this model. Stop whatever else is using it, take a "
            f"larger one, or leave the model out of the profile. Finished work is kept. ({error})"
        ) from None


def check_gpu() -> None:
    """Raise `InputError` unless a CUDA kernel runs.

    `torch.cuda.is_available` is true even for a GPU that this build of torch has no kernels for.
    """
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")  # an old driver or GPU is named only in a warning
        try:
            torch.ones(8, device="cuda").sum().item()
        except (AssertionError, RuntimeError) as error:  # torch's CPU build raises the former
            causes = [" ".join(str(warning.message).split()) for warning in caught_warnings]
            cause = " ".join([*causes, str(error).strip().partition("\n")[0]])
            raise InputError(
                f'A model has device = "cuda", but torch {torch.__version__} cannot run on a GPU '
                f"here: {cause.rstrip('.')}. Install a build of torch that suits the GPU and its "
                'driver, or set device = "cpu" in the profile.'
            ) from None
