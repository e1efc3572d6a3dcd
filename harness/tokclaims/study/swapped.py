"""Released top-down files in which unused entries are swapped for pretokens that they lack."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tokclaims.data.mixing import take_first_bytes
from tokclaims.data.text import require_raw_text
from tokclaims.engine.jobs import Job
from tokclaims.formatting import Phrase
from tokclaims.study.evaluation_texts import EvaluationText, describe_paper_text, get_paper_text
from tokclaims.study.jobs.counting import build_count_job
from tokclaims.study.jobs.swapping import (
    SwapCurve,
    count_alternate_documents,
    measure_swap_curve,
    swap_entries,
)
from tokclaims.study.profile import MAIN
from tokclaims.study.released import File
from tokclaims.study.requirements import JobSpec, TokeniserSource
from tokclaims.study.study_run import StudyRun
from tokclaims.tokenisers.methods import METHODS
from tokclaims.tokenisers.trained import TrainedTokeniser

SWAP_COUNTS = (10, 100, 1_000, 10_000)
_SELECTION_BYTES = 16_000_000  # a larger text would leave too few entries unused


@dataclass(frozen=True)
class SwapCurveSpec(JobSpec[SwapCurve]):
    """Tokens on the odd documents of Table 1's windows, after swaps chosen on the even ones."""

    top_down: File
    bottom_up: File

    @property
    def tokenisers(self) -> tuple[TokeniserSource, ...]:
        return self.top_down, self.bottom_up

    @property
    def evaluation_text(self) -> EvaluationText:
        return "windows"

    def build_job(self, study: StudyRun) -> Job[SwapCurve]:
        text = get_paper_text(study, "windows")
        files = [file.build_input(study) for file in self.tokenisers]
        counts = [Job(count_alternate_documents, (text, first_index)) for first_index in (0, 1)]
        arguments = *files, *counts, _has_probabilities(self.top_down), SWAP_COUNTS
        return Job(measure_swap_curve, arguments)

    def describe_result(self, study: StudyRun, result: SwapCurve) -> list[Phrase]:
        split = Phrase("swaps chosen on the even documents, and counted on the odd ones")
        return [*describe_paper_text(study, "windows", 1), split]

    def __str__(self) -> str:
        return METHODS[self.top_down.method].name


@dataclass(frozen=True)
class SwappedFile(TokeniserSource):
    """`original` after swaps chosen on the start of the training text, never on held-out text."""

    original: File
    text: str = MAIN

    @property
    def method(self) -> str:  # type: ignore[override]
        return self.original.method

    @property
    def vocab_size(self) -> int:
        return self.original.vocab_size

    @property
    def tokenisers(self) -> tuple[TokeniserSource, ...]:
        return self.original, self

    @property
    def study_text(self) -> str:
        return self.text

    def build_input(self, study: StudyRun) -> Job[TrainedTokeniser]:
        original = self.original.build_input(study)
        text = require_raw_text(study.get_tokeniser_training_text(self.text))
        counts = build_count_job(take_first_bytes(text, _SELECTION_BYTES))
        arguments = original, counts, _has_probabilities(self.original), max(SWAP_COUNTS)
        return Job(swap_entries, arguments)

    def list_jobs(self, study: StudyRun) -> Iterable[Job[Any]]:
        return [self.build_input(study)]

    def describe_origin(self, study: StudyRun) -> list[Phrase]:
        return [*self.original.describe_origin(study), Phrase("entries swapped by us")]

    def __str__(self) -> str:
        return f"{self.original}-swapped"


def _has_probabilities(file: File) -> bool:
    return METHODS[file.method].study_recipe.objective == "likelihood"
