"""Tokenisers that a study trains on its own corpus, and audits of that training."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from tokclaims.data.pretokens.alphabet import BYTES, SMALLEST_VOCABULARY
from tokclaims.engine.jobs import Job
from tokclaims.errors import Unavailable
from tokclaims.formatting import Phrase
from tokclaims.study.jobs.audits import audit_merges, audit_seed
from tokclaims.study.jobs.counting import build_count_job
from tokclaims.study.jobs.lower_bounds import compute_token_lower_bound
from tokclaims.study.jobs.results import LowerBound, MergeAudit, SeedAudit
from tokclaims.study.jobs.tokeniser_training import train_tokeniser
from tokclaims.study.measures import MeasureSpec
from tokclaims.study.profile import MAIN, MIXES
from tokclaims.study.requirements import JobSpec, TokeniserSource
from tokclaims.study.results import StudyResults
from tokclaims.study.study_run import StudyRun
from tokclaims.tokenisers.methods import METHODS
from tokclaims.tokenisers.recipes import (
    MAX_SEED_PIECES,
    UNLIMITED_SEED_PIECES,
    Recipe,
    SeedVocabulary,
)
from tokclaims.tokenisers.trained import TrainedTokeniser

SEED_VOCABULARIES: tuple[SeedVocabulary, SeedVocabulary] = ("branching", "complete")
PAPER_LARGE_SIZE = 32_000

type Retrained = StudyResults  # the type of the `retrained` fixture


@dataclass(frozen=True)
class Order(TokeniserSource):
    """A tokeniser to train on the first `share` of the study's `text`, or on its first `lines`."""

    method: str
    size: int
    recipe: Recipe
    text: str = MAIN
    share: float = 1
    lines: int | None = None

    def but(self, **choices: Any) -> Order:
        """Return this order with the recipe's fields replaced by `choices`."""
        return replace(self, recipe=replace(self.recipe, **choices))

    @property
    def vocab_size(self) -> int:
        return self.size

    @property
    def study_text(self) -> str:
        return self.text

    @property
    def seed_vocabulary(self) -> str:
        return self.recipe.seed if self.recipe.search == "top-down" else ""

    @property
    def is_uncapped(self) -> bool:
        return self.recipe.seed_pieces == UNLIMITED_SEED_PIECES

    def build_input(self, study: StudyRun) -> Job[TrainedTokeniser]:
        counts = build_count_job(
            study.get_tokeniser_training_text(self.text, self.share), self.lines
        )
        return Job(
            train_tokeniser,
            arguments=(self.recipe, counts, self.size),
            extra_modules=(self.recipe.module,),
            batched=True,
            threaded=float(self.recipe.rate) < 1,  # it would finish long after all other jobs
        )

    def list_jobs(self, study: StudyRun) -> Iterable[Job[Any]]:
        return MeasureSpec(self, "held out").list_jobs(study)

    def build_precondition_job(self, study: StudyRun) -> Job[SeedAudit] | None:
        if not self.is_uncapped:
            return None
        return SeedAuditSpec(self.recipe.seed, self.text, self.share).build_job(study)

    def check_precondition(self, result: SeedAudit) -> None:
        """Require a seed that reaches the cap, because otherwise lifting it changes nothing."""
        if (piece_count := result.piece_count - len(BYTES)) < MAX_SEED_PIECES:
            needs = f"a seed that reaches {MAX_SEED_PIECES:,} pieces (this one has {piece_count:,})"
            raise Unavailable(needs=needs)

    def check_tokeniser(self, study: StudyRun, tokeniser: TrainedTokeniser) -> None:
        """Require that the text fills the vocabulary, and any seed size that the recipe sets."""
        if tokeniser.size < self.size:
            sizes = f"{tokeniser.size:,} of {self.size:,}"
            raise Unavailable(f"{self._describe_text(study)} gives {self} only {sizes} entries")
        seed_size = SMALLEST_VOCABULARY + self.recipe.seed_pieces
        if self.recipe.seed_pieces < MAX_SEED_PIECES and tokeniser.initial_size < seed_size:
            sizes = f"{tokeniser.initial_size:,} of {seed_size:,}"
            raise Unavailable(f"{self._describe_text(study)} seeds only {sizes} entries")

    def describe_origin(self, study: StudyRun) -> list[Phrase]:
        template = "vocabulary: {vocabulary:k}"
        if self.size in study.profile.large_sizes and self.size < PAPER_LARGE_SIZE:
            template += " (standing in for 32k and up)"
        return [*self.describe_training(study), Phrase(template, vocabulary=self.size)]

    def describe_training(self, study: StudyRun) -> list[Phrase]:
        """Return the evidence phrases for the training text and its readers' warnings."""
        text = self._describe_text(study)
        return [
            Phrase("retrained on: " + text.template, **text.fields),
            *(
                Phrase(warning.label + ": {number:,}", number=warning.occurrence_count)
                for corpus in study.list_corpora(self.text)
                for warning in corpus.reader_warnings
            ),
        ]

    def _describe_text(self, study: StudyRun) -> Phrase:
        corpus = study.get_text_title(self.text)
        if self.lines:
            return Phrase("up to {lines:,} lines of {corpus}", lines=self.lines, corpus=corpus)
        is_mix = self.text in MIXES
        template = "{corpus} ({training:MB})" if is_mix else "{training:MB} of {corpus}"
        byte_count = study.get_tokeniser_training_text(self.text, self.share).size
        return Phrase(template, training=byte_count, corpus=corpus)

    def __str__(self) -> str:
        return METHODS[self.method].name


def order(
    method: str, size: int, seed_vocabulary: SeedVocabulary = "branching", **fields: Any
) -> Order:
    """Return an `Order` by the authors' recipe. `seed_vocabulary` applies to top-down methods."""
    tokeniser = Order(method, size, METHODS[method].study_recipe, **fields)
    return tokeniser.but(seed=seed_vocabulary) if tokeniser.seed_vocabulary else tokeniser


@dataclass(frozen=True)
class SeedAuditSpec(JobSpec[SeedAudit]):
    """The size and coverage of the seed vocabulary that the first `share` of `text` gives."""

    seed_vocabulary: SeedVocabulary
    text: str
    share: float

    @property
    def study_text(self) -> str:
        return self.text

    def build_job(self, study: StudyRun) -> Job[SeedAudit]:
        counts = build_count_job(study.get_tokeniser_training_text(self.text, self.share))
        return Job(audit_seed, (self.seed_vocabulary, counts))


@dataclass(frozen=True)
class MergeAuditSpec(JobSpec[MergeAudit]):
    """Sampled merge gains of a bottom-up search, by the lemma and recomputed."""

    tokeniser: Order

    @property
    def study_text(self) -> str:
        return self.tokeniser.text

    def build_job(self, study: StudyRun) -> Job[MergeAudit]:
        return Job(audit_merges, self.tokeniser.build_input(study).arguments)

    def describe_result(self, study: StudyRun, result: MergeAudit) -> list[Phrase]:
        return self.tokeniser.describe_training(study)


@dataclass(frozen=True)
class LowerBoundSpec(JobSpec[LowerBound]):
    """A lower bound on the main training text's tokens under any vocabulary of `size`."""

    size: int

    @property
    def study_text(self) -> str:
        return MAIN

    def build_job(self, study: StudyRun) -> Job[LowerBound]:
        return Job(
            compute_token_lower_bound,
            (build_count_job(study.get_tokeniser_training_text(MAIN)), self.size),
        )
