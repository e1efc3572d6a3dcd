"""The `[models.NAME]` tables of a profile."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_serializer, model_validator

from tokclaims.data.pretokens.alphabet import SMALLEST_VOCABULARY
from tokclaims.models.families import NGRAM_ARCHITECTURE, get_family_class
from tokclaims.models.family import ModelSpec
from tokclaims.models.scoring_settings import Scoring
from tokclaims.settings import Settings
from tokclaims.tokenisers.recipes import MAX_VOCAB_SIZE, SeedVocabulary


def require_distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise ValueError("a value is repeated")
    return values


VocabSize = Annotated[int, Field(ge=SMALLEST_VOCABULARY, le=MAX_VOCAB_SIZE)]
VocabSizes = Annotated[tuple[VocabSize, ...], Field(min_length=1), AfterValidator(require_distinct)]
PositiveCount = Annotated[int, Field(gt=0)]
Seed = Annotated[int, Field(ge=0)]
TokeniserOrigin = Literal["retrained", "released"]
ExtraTokeniser = Literal["unigramlm-sentencepiece", "topdowncomp-sentencepiece", "convex"]
RELEASED_VOCAB_SIZES = {"main": (8000, 32000, 128000), "mix": (128000,)}  # by text


class _BaseModelSettings(Settings):
    texts: tuple[Literal["main", "mix"], ...] = Field(default=("main",), min_length=1)
    tokenisers: TokeniserOrigin = "retrained"
    #: Whether to train on top-down tokenisers from the complete seed too, or "only" on those and
    #: the bottom-up tokenisers that they are compared with. All of these are retrained.
    complete_seed: bool | Literal["only"] = False
    variant_of: str | None = None  # inherit that model's keys; a variant is never judged

    def has_seed_vocabulary(self, seed: SeedVocabulary) -> bool:
        """Return whether the model is trained on top-down tokenisers from `seed`."""
        return bool(self.complete_seed) if seed == "complete" else self.complete_seed != "only"


class NGramModelSettings(_BaseModelSettings):
    """An n-gram model. It has no seeds or stored weights: one job counts n-grams and scores."""

    architecture: Literal["ngram"]
    order: int = Field(ge=3, le=6)
    vocab_sizes: VocabSizes | None = None  # by default, the profile's
    train_megabytes: float | None = Field(None, gt=0)  # by default, all the text


class TrainedModelSettings(_BaseModelSettings):
    """A neural model. Keys that are not fields here belong to its family, and go into `spec`.

    Only those keys determine a training run, so changing the scoring settings retrains nothing.
    """

    spec: ModelSpec = Field(exclude=True)
    vocab_sizes: VocabSizes
    seeds: Annotated[tuple[Seed, ...], Field(min_length=1), AfterValidator(require_distinct)]
    scoring: Scoring
    held_out_kilobytes: float | None = Field(None, gt=0)  # of each language; by default, all
    slices: PositiveCount | None = None  # score this many evenly spaced slices, not documents
    minimal_pairs: PositiveCount | None = None  # at most this many of each benchmark
    checkpoint: str | None = None  # template of existing models to score instead of training
    revision: str | None = None
    #: Further tokenisers for the main text. They are reported, and never judged.
    extra_tokenisers: Annotated[tuple[ExtraTokeniser, ...], AfterValidator(require_distinct)] = ()

    @model_validator(mode="before")
    @classmethod
    def _extract_spec(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        family_class = get_family_class(str(table.get("architecture")))
        fields = {key: table[key] for key in cls.model_fields if key in table and key != "spec"}
        family_fields = {key: value for key, value in table.items() if key not in fields}
        return fields | {"spec": family_class.model_validate(family_fields)}

    @model_serializer(mode="wrap")
    def _dump_flat_table(self, handler: Any, info: Any) -> dict[str, Any]:
        family_fields = self.spec.model_dump(
            mode=info.mode, exclude_defaults=info.exclude_defaults, exclude_none=info.exclude_none
        )
        return family_fields | handler(self)

    @model_validator(mode="after")
    def _check_scoring(self) -> Self:
        if self.scoring.window > getattr(self.spec, "context", math.inf) + 1:
            raise ValueError("scoring.window must not exceed context + 1")
        if self.slices and not self.held_out_kilobytes:
            raise ValueError("slices needs held_out_kilobytes")
        if self.checkpoint:
            try:
                self.checkpoint.format(method="", size=0, seed=0, text="")
            except LookupError, ValueError, AttributeError, TypeError:
                raise ValueError("checkpoint may hold {method}, {size}, {seed}, {text}") from None
            required_fields = ["{method}", "{seed}"] if self.seeds[1:] else ["{method}"]
            if not all(field in self.checkpoint for field in required_fields):
                raise ValueError("checkpoint must hold {method}, and {seed} if there are several")
            if self.complete_seed:
                raise ValueError("existing checkpoints have no complete seed: set it to false")
        return self

    @model_validator(mode="after")
    def _check_extra_tokenisers(self) -> Self:
        if self.extra_tokenisers and self.checkpoint:
            raise ValueError("existing checkpoints take no extra_tokenisers")
        for name in self.extra_tokenisers:
            if name.endswith("-sentencepiece") and self.vocab_sizes != (128000,):
                raise ValueError(f"{name} in extra_tokenisers needs vocab_sizes = [128000]")
        return self

    @property
    def uses_bfloat16(self) -> bool:
        return "bfloat16" in (getattr(self.spec, "precision", None), self.scoring.precision)


def _get_model_tag(value: Any) -> str:
    is_ngram_table = isinstance(value, dict) and value.get("architecture") == NGRAM_ARCHITECTURE
    return "[ngram]" if is_ngram_table or isinstance(value, NGramModelSettings) else "[trained]"


ModelSettings = Annotated[
    Annotated[NGramModelSettings, Tag("[ngram]")]
    | Annotated[TrainedModelSettings, Tag("[trained]")],
    Discriminator(_get_model_tag),
]
