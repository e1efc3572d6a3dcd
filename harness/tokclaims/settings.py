"""The base class of every table in a profile file."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable and hashable, and strict about keys, so that a misspelt one is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
