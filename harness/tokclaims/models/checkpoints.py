"""A run's weights, optimiser state and progress in one safetensors file."""

import hashlib
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from tokclaims.atomic import atomic_write


def save_checkpoint(
    path: Path, run_id: str, progress: str, optimiser: torch.optim.Optimizer
) -> None:
    """Atomically write the parameters and state of `optimiser` to `path`.

    `run_id` identifies the training run. `restore_checkpoint` returns `progress` unchanged.
    """
    tensors = {}
    for index, parameter in enumerate(_list_parameters(optimiser)):
        for name, tensor in {"weight": parameter, **optimiser.state[parameter]}.items():
            tensors[f"{index}.{name}"] = tensor.detach().cpu()
    metadata = {"progress": progress, "digest": _compute_digest(run_id, progress, tensors)}
    with atomic_write(path) as temporary:
        safetensors.torch.save_file(tensors, temporary, metadata)


def restore_checkpoint(path: Path, run_id: str, optimiser: torch.optim.Optimizer) -> str | None:
    """Load `path` into `optimiser` and its parameters, and return the saved progress.

    Return None, changing nothing, if the file is missing, corrupt or has another `run_id`.
    """
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
    except OSError, SafetensorError:
        return None
    progress = metadata.get("progress", "")
    if metadata.get("digest") != _compute_digest(run_id, progress, tensors):
        return None
    states: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in tensors.items():
        prefix, name = key.split(".")
        states.setdefault(int(prefix), {})[name] = tensor
    for index, parameter in enumerate(_list_parameters(optimiser)):
        parameter.detach().copy_(states[index].pop("weight"))
    optimiser.load_state_dict({**optimiser.state_dict(), "state": states})
    return progress


def _list_parameters(optimiser: torch.optim.Optimizer) -> list[torch.Tensor]:
    return [parameter for group in optimiser.param_groups for parameter in group["params"]]


def _compute_digest(run_id: str, progress: str, tensors: dict[str, torch.Tensor]) -> str:
    """Hash the content, because safetensors detects truncation but not a changed byte."""
    digest = hashlib.sha256(f"{run_id}{progress}".encode())
    for key, tensor in sorted(tensors.items()):
        digest.update(f"{key}{tensor.dtype}{tuple(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
