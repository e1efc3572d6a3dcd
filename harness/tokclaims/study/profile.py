"""A profile: the text, sizes, models and seeds of a study, fixed before anything is measured."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from tokclaims.data.corpora import SplitSizes
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.sources.authors import AuthorsSplit
from tokclaims.data.sources.windows import Window
from tokclaims.engine.store import hash_key
from tokclaims.settings import Settings
from tokclaims.study.model_settings import (
    RELEASED_VOCAB_SIZES,
    ModelSettings,
    NGramModelSettings,
    TrainedModelSettings,
    VocabSize,
    VocabSizes,
    require_distinct,
)
from tokclaims.tokenisers.recipes import SeedVocabulary

MAIN = "main"  # the first language
MIX = "mix"  # all languages under one vocabulary
MATCHED = "matched"  # MAIN, truncated to the smaller of MAIN and MIX
MATCHED_MIX = "matched mix"  # MIX, truncated likewise
MIXES = (MIX, MATCHED_MIX)
PAPER_LANGUAGES = ("eng", "deu", "spa", "tur", "cmn")
MIN_DOCUMENT_COUNT = 5_000  # for the released files; with fewer, sample size alone causes misses
_MEAN_DOCUMENT_BYTES = 4_832  # of the paper's English test set


def _get_source_tag(value: Any) -> str:
    if not isinstance(value, dict | Settings):
        return "[name]"
    return "[window]" if {"source", "file"} & set(getattr(value, "__dict__", value)) else "[split]"


SnapshotKind = Literal["entries", "overlaps", "examples"]
Share = Annotated[float, Field(gt=0, le=1)]
Language = Annotated[str, Field(pattern=r"^[a-z]{2,3}$")]
Shares = Annotated[tuple[Share, ...], Field(min_length=1), AfterValidator(require_distinct)]
TextSource = Annotated[
    Annotated[Literal["sotu"], Tag("[name]")]
    | Annotated[Window, Tag("[window]")]
    | Annotated[AuthorsSplit, Tag("[split]")],
    Discriminator(_get_source_tag),
]


class Mix(Settings):
    """Language proportions. By default the first has half the bytes, and the rest are equal."""

    shares: dict[Language, Share] = Field(default={})  # overrides: fraction of each text
    for_tokenisers: Share = 1


class ReleasedText(Settings):
    """The text for the authors' released files. Without this table, a study uses none of them."""

    windows: tuple[Window, ...] = ()
    full_size: Window | None = None


class Profile(Settings):
    languages: Annotated[
        tuple[Language, ...], Field(min_length=2), AfterValidator(require_distinct)
    ]
    text: dict[Language, TextSource] = Field(default={})
    split: SplitSizes = SplitSizes()
    reading: ReaderOptions = ReaderOptions()  # applies to --corpus and --held-out
    mix: Mix = Mix()
    small_size: VocabSize
    large_sizes: VocabSizes
    corpus_shares: Shares = (1 / 16, 1 / 4, 1.0)
    released: ReleasedText | None = None
    models: dict[Annotated[str, Field(pattern=r"^[\w.-]+$")], ModelSettings] = Field(default={})
    judged_model: str | None = None  # by default, the largest neural model
    neural_only: bool = False  # leave out the tests whose work includes no neural model
    snapshots: tuple[SnapshotKind, ...] = get_args(SnapshotKind)

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if self.small_size >= min(self.large_sizes):
            raise ValueError("small_size must be below every one of large_sizes")
        if self.mix.shares and set(self.mix.shares) != set(self.languages):
            raise ValueError("mix.shares must name each of languages, and no other")
        if self.judged_model not in (None, *self.trained_models):
            raise ValueError("judged_model must name one of models that is not an n-gram model")
        for name, model in self.models.items():
            if model.tokenisers == "released":
                self._check_released_sizes(name)
        return self

    def _check_released_sizes(self, name: str) -> None:
        for text in self.models[name].texts:
            if not set(self.get_vocab_sizes(name, text)) <= set(RELEASED_VOCAB_SIZES[text]):
                raise ValueError(
                    f'models.{name} has tokenisers = "released", so its vocab_sizes for the text '
                    f'"{text}" must be among {list(RELEASED_VOCAB_SIZES[text])}'
                )

    @property
    def digest(self) -> str:
        """The digest of the settings that can change a result."""
        return hash_key(self.model_dump(mode="json", exclude_defaults=True, exclude={"snapshots"}))

    @property
    def sizes(self) -> list[int]:
        return [self.small_size, *sorted(self.large_sizes)]

    @property
    def max_vocab_size(self) -> int:
        return max(self.large_sizes)

    @property
    def uses_authors_splits(self) -> bool:
        return all(isinstance(self.text.get(language), AuthorsSplit) for language in self.languages)

    @property
    def judges_released_files(self) -> bool:
        """Whether the profile has the released files, and enough FineWeb-Edu to judge them on."""
        windows = self.released.windows if self.released else ()
        document_count = sum(
            window.documents or (window.megabytes or 0) * 1e6 / _MEAN_DOCUMENT_BYTES
            for window in windows
        )
        is_fineweb_edu = all(window.source == "fineweb-edu" for window in windows)
        return is_fineweb_edu and document_count >= MIN_DOCUMENT_COUNT

    @property
    def judges_released_mix(self) -> bool:
        """Whether the profile has the released files and the paper's languages, English first."""
        has_languages = self.languages[0] == "eng" and set(self.languages) == set(PAPER_LANGUAGES)
        return bool(self.released) and has_languages

    def with_released_ngrams(self) -> Self:
        """Return a copy whose n-gram models use the released files, at every released size."""
        changes = {"tokenisers": "released", "complete_seed": False, "vocab_sizes": None}
        models = {
            name: model.model_copy(update=changes) for name, model in self.ngram_models.items()
        }
        return self.model_copy(update={"models": self.models | models})

    def get_languages(self, text: str) -> tuple[str, ...]:
        return self.languages if text in MIXES else self.languages[:1]

    @property
    def trained_models(self) -> dict[str, TrainedModelSettings]:
        return {
            name: model
            for name, model in self.models.items()
            if isinstance(model, TrainedModelSettings)
        }

    @property
    def ngram_models(self) -> dict[str, NGramModelSettings]:
        return {
            name: model
            for name, model in self.models.items()
            if isinstance(model, NGramModelSettings)
        }

    def list_trained_models(self, text: str, complete_seed: bool = False) -> list[str]:
        """Return the names of the neural models on `text`, by increasing parameter count.

        If `complete_seed`, return only those that train on complete-seed tokenisers.
        """
        models = self.trained_models
        names = (name for name in models if self._is_model_enabled(name, text, complete_seed))
        return sorted(
            names, key=lambda name: models[name].spec.parameters(max(models[name].vocab_sizes))
        )

    def list_ngram_models(self, text: str, complete_seed: bool = False) -> list[str]:
        models = self.ngram_models
        names = (name for name in models if self._is_model_enabled(name, text, complete_seed))
        return sorted(names, key=lambda name: models[name].order)

    def select_judged_ngram_models(self, text: str, complete_seed: bool = False) -> list[str]:
        return self.select_judged_models(self.list_ngram_models(text, complete_seed))

    def select_by_seed_vocabulary(self, names: Sequence[str], seed: SeedVocabulary) -> list[str]:
        return [name for name in names if self.models[name].has_seed_vocabulary(seed)]

    def select_judged_models(self, names: Sequence[str]) -> list[str]:
        """Return at most one of `names`: `judged_model`, or else the last non-variant."""
        if self.judged_model and self.judged_model in names:
            return [self.judged_model]
        return self.drop_variants(names)[-1:]

    def drop_variants(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if not self.models[name].variant_of]

    def get_vocab_sizes(self, name: str, text: str) -> Sequence[int]:
        model = self.models[name]
        if model.vocab_sizes:
            return model.vocab_sizes
        if model.tokenisers == "released":
            return RELEASED_VOCAB_SIZES[text]
        return [self.max_vocab_size] if text == MIX else self.sizes

    def _is_model_enabled(self, name: str, text: str, complete_seed: bool) -> bool:
        model = self.models[name]
        return text in model.texts and (bool(model.complete_seed) or not complete_seed)
