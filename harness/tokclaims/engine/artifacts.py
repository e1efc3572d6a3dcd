"""Job results in the store. Dependent jobs are keyed by their content, not by their origin."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from tokclaims.engine.store import hash_bytes, read_entry, write_entry
from tokclaims.errors import InputError


@dataclass(frozen=True)
class Artifact[R]:
    """A reference to a stored result.

    `result_type` is `bytes`, or a named tuple of JSON values with an optional bytes field `data`.
    """

    path: Path
    digest: str
    result_type: type[R]

    def load_result(self) -> R:
        """Read and decode the entry. Raise `InputError` if it is missing or corrupt."""
        stored = read_entry(self.path)
        if stored is None:
            raise InputError(
                f"{self.path}: this store entry is damaged, or out of this worker's reach. Run "
                "again to rebuild it; on a cluster, TOKCLAIMS_CACHE must be a shared folder."
            )
        if self.result_type is bytes:
            return cast(R, stored)
        metadata, newline, data = stored.partition(b"\n")
        return self.result_type(**json.loads(metadata), **({"data": data} if newline else {}))


def encode_result(result: Any) -> bytes:
    """Return bytes unchanged, and a named tuple as a line of JSON followed by its `data`."""
    if isinstance(result, bytes):
        return result
    fields = result._asdict()
    data = [fields.pop("data")] if "data" in fields else []
    return b"\n".join([json.dumps(fields, allow_nan=False).encode(), *data])


def store_artifact[R](result: R, directory: Path) -> Artifact[R]:
    """Store `result`, which no job produced, in `directory` under its digest."""
    data = encode_result(result)
    digest = hash_bytes(data)
    path = directory / digest
    if read_entry(path) is None:
        write_entry(path, data)
    return Artifact(path, digest, type(result))
