"""Locating pretrained checkpoints, in a local directory or on the Hugging Face Hub."""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import quote

lazy import huggingface_hub

from tokclaims.data.sources.catalogue import HUB, Source, SourceFile
from tokclaims.errors import Unavailable
lazy from tokclaims.data.sources.transfer import translate_fetch_errors

HUB_NAME_PATTERN = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(?<!\.json)", re.ASCII)


def get_config_file(name: str, revision: str | None) -> SourceFile | None:
    """Return the checkpoint's `config.json` on the Hub, or None if `name` is not a Hub id."""
    if Path(name).is_dir() or not HUB_NAME_PATTERN.fullmatch(name):
        return None
    pin = f"{name}@{quote(revision or 'main', safe='')}"
    return SourceFile(Source(name, "existing checkpoints", HUB, pin), "config.json", 0)


def locate_checkpoint(name: str, revision: str | None, files: list[str], download: bool) -> Path:
    """Return `name` if it is a directory, or else its snapshot in the Hugging Face cache.

    `files` are glob patterns, which are fetched only if `download` is true. Raise `Unavailable` if
    the checkpoint is absent, and `FetchError` if the download fails.
    """
    if Path(name).is_dir():
        return Path(name)
    # Reports store these messages, so they must not contain a local path.
    subject = f"The checkpoint that ends in {Path(name).name}"
    options: Any = {"revision": revision, "allow_patterns": files, "endpoint": HUB.endpoint}
    try:
        with translate_fetch_errors(HUB, name) if download else nullcontext():
            return Path(
                huggingface_hub.snapshot_download(name, local_files_only=not download, **options)
            )
    except huggingface_hub.errors.HFValidationError as error:
        raise Unavailable(f"{subject} is neither a folder nor a Hugging Face name.") from error
    except OSError as error:
        raise Unavailable(f"{subject} is not on this machine; use --fetch.") from error
