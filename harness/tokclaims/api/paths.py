"""Normalise the paths that users pass."""

import os
from pathlib import Path


def expand_user(path: str | os.PathLike[str]) -> Path:
    """Expand a leading "~". `Path.expanduser` would raise on a file name such as "~draft.txt"."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
