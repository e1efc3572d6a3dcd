"""The settings of a scoring pass. Importing this does not import torch."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from tokclaims.models.family import Precision
from tokclaims.settings import Settings


class Scoring(Settings):
    """How documents are scored: `window` tokens at a time, moving on by `stride`.

    "ours" scores every token, after one end-of-text token; "authors" leaves the first unscored.
    """

    window: int = Field(ge=2)
    stride: PositiveInt
    convention: Literal["ours", "authors"] = "ours"
    precision: Precision = "float32"

    @model_validator(mode="after")
    def _check_stride(self) -> Self:
        if self.stride > self.window:
            raise ValueError(
                f"stride ({self.stride}) must not exceed window ({self.window}), "
                "or tokens would be skipped"
            )
        return self
