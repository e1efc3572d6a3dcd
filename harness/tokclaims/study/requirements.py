"""The work that claims declare, and the interfaces that describe it.

A requirement is an immutable value. Its methods build jobs and evidence phrases, and run nothing:
`scheduling` and `StudyResults` do that.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from tokclaims.engine.artifacts import Artifact
from tokclaims.engine.jobs import Job
from tokclaims.formatting import Phrase, format_vocab_size
from tokclaims.study.evaluation_texts import EvaluationText
from tokclaims.study.profile import Profile
from tokclaims.study.study_run import StudyRun
from tokclaims.tokenisers.trained import TrainedTokeniser

#: A job that trains a tokeniser, or an existing file in the store. Jobs accept either as input.
TokeniserInput = Job[TrainedTokeniser] | Artifact[TrainedTokeniser]


class Requirement(ABC):
    @property
    def tokenisers(self) -> tuple[TokeniserSource, ...]:
        """The tokenisers that must be available for this requirement to be met."""
        return ()

    @property
    def study_text(self) -> str | None:
        """The study text that this requirement reads, such as `MAIN` or `MIX`."""
        return None

    @property
    def evaluation_text(self) -> EvaluationText | None:
        """The text on which this requirement measures a tokeniser."""
        return None

    def uses_neural_model(self, profile: Profile) -> bool:
        return False

    @abstractmethod
    def list_jobs(self, study: StudyRun) -> Iterable[Job[Any]]:
        """Build the jobs to run before the first check. Raises `Unavailable` without evidence."""


class JobSpec[R](Requirement):
    """A requirement that one job meets, with a result of type `R`."""

    @abstractmethod
    def build_job(self, study: StudyRun) -> Job[R]: ...

    def describe_result(self, study: StudyRun, result: R) -> list[Phrase]:
        """Return the phrases that `result` adds to a claim's evidence boundary."""
        return []

    def list_jobs(self, study: StudyRun) -> Iterable[Job[Any]]:
        return [self.build_job(study)]


class TokeniserSource(Requirement):
    """A tokeniser in a study: retrained, released by the authors, or a user's file.

    Metrics, orderings and models accept any of them. `str()` gives the name to show.
    """

    method: str
    text: str  # the study text that a model on this tokeniser trains on

    @property
    def tokenisers(self) -> tuple[TokeniserSource, ...]:
        return (self,)

    @property
    @abstractmethod
    def vocab_size(self) -> int: ...

    @property
    def vocab_label(self) -> str:
        return format_vocab_size(self.vocab_size)

    @property
    def seed_vocabulary(self) -> str:
        """The seed of a retrained top-down tokeniser; otherwise empty."""
        return ""

    @property
    def default_evaluation_text(self) -> EvaluationText:
        return "held out"

    @abstractmethod
    def build_input(self, study: StudyRun) -> TokeniserInput:
        """Return the `tokenizer.json` as a job input. Raises `Unavailable` if it is absent."""

    @property
    def model_vocab_size(self) -> int:
        """The vocabulary size of a model that is trained on this tokeniser."""
        return self.vocab_size

    def build_model_input(self, study: StudyRun) -> TokeniserInput:
        """Like `build_input`, with the ids that models need: consecutive, and end-of-text at 0."""
        return self.build_input(study)

    @abstractmethod
    def describe_origin(self, study: StudyRun) -> list[Phrase]:
        """Return the phrases that this tokeniser adds to a claim's evidence boundary."""

    def build_precondition_job(self, study: StudyRun) -> Job[Any] | None:
        """Return a job whose result `check_precondition` must accept before any training."""
        return None

    def check_precondition(self, result: Any) -> None:
        """Raise `Unavailable` if `result`, from `build_precondition_job`, rules training out."""

    def check_tokeniser(self, study: StudyRun, tokeniser: TrainedTokeniser) -> None:
        """Raise `Unavailable` if `tokeniser` is not what this source specifies."""

    def list_jobs(self, study: StudyRun) -> Iterable[Job[Any]]:
        return []


def collect_requirements(tests: Iterable[Any], profile: Profile) -> list[Requirement]:
    """Return the distinct requirements of those `tests` that `profile` does not exclude."""
    included_tests = (test for test in dict.fromkeys(tests) if not is_test_excluded(test, profile))
    declared = (item for test in included_tests for item in _list_test_requirements(test, profile))
    return list(dict.fromkeys(declared))


def is_test_excluded(test: Any, profile: Profile) -> bool:
    """Return whether `profile.neural_only` excludes `test`: it has work, but no neural model."""
    requirements = _list_test_requirements(test, profile) if profile.neural_only else []
    return bool(requirements) and not any(item.uses_neural_model(profile) for item in requirements)


def _list_test_requirements(test: Any, profile: Profile) -> list[Requirement]:
    """Return the requirements that the `each` and `needs` marks of `test` declare."""
    declared = [factory(profile) for factory in _list_factories([test], "each", "needs")]
    return list(_find_requirements(declared))


def collect_study_requirements(tests: Sequence[Any], study: StudyRun) -> list[Requirement]:
    """Like `collect_requirements`, and add those of `study_needs` marks, which read the options."""
    declared = [factory(study) for factory in _list_factories(tests, "study_needs")]
    return list(
        dict.fromkeys([*collect_requirements(tests, study.profile), *_find_requirements(declared)])
    )


def _list_factories(tests: Iterable[Any], *mark_names: str) -> list[Callable[[Any], object]]:
    marks = (mark for test in dict.fromkeys(tests) for mark in getattr(test, "pytestmark", ()))
    return [mark.args[0] for mark in marks if mark.name in mark_names]


def _find_requirements(value: Any) -> Iterator[Requirement]:
    """Yield the requirements in `value`, recursing into dataclasses, lists and tuples."""
    if isinstance(value, Requirement):
        yield value
    elif dataclasses.is_dataclass(value):
        yield from _find_requirements(list(vars(value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _find_requirements(item)
