"""A user's `tokenizer.json` as a tokeniser of a study, and the limit on the text that it loses."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from tokclaims.data.pretokens.config import DEFAULT_PRETOKENISER_CONFIG
from tokclaims.data.text import require_raw_text
from tokclaims.engine.jobs import Job
from tokclaims.errors import InputError, Unavailable
from tokclaims.formatting import Phrase
from tokclaims.metrics.roundtrip import MAX_LOST_PERCENT, RoundTripErrors
from tokclaims.metrics.token_counts import EncodingError
from tokclaims.study.jobs.results import IntrinsicMetrics
from tokclaims.study.measures import MeasureSpec
from tokclaims.study.profile import MAIN
from tokclaims.study.requirements import Requirement, TokeniserInput, TokeniserSource
from tokclaims.study.study_run import StudyRun
from tokclaims.tokenisers.foreign_files import renumber_tokens
from tokclaims.tokenisers.tokeniser_file import TokeniserFile

# Every requirement and table creates its own `UserFile`, and parsing a file is slow.
_parse_file = cache(TokeniserFile)
_renumber_tokens = cache(renumber_tokens)


@dataclass(frozen=True)
class UserFile(TokeniserSource):
    """`method` is the label that tables show. Models get a copy of `data` with renumbered ids."""

    method: str
    data: bytes = field(repr=False)
    text: str = MAIN

    @property
    def file(self) -> TokeniserFile:
        return _parse_file(self.data, self.method)

    @property
    def vocab_size(self) -> int:
        return len(self.file.token_to_id)

    @property
    def model_vocab_size(self) -> int:
        return len(_parse_file(_renumber_tokens(self.data), self.method).token_to_id)

    def build_input(self, study: StudyRun) -> TokeniserInput:
        return study.inputs.store_user_tokeniser(self.data)

    def build_model_input(self, study: StudyRun) -> TokeniserInput:
        return study.inputs.store_user_tokeniser(_renumber_tokens(self.data))

    def describe_origin(self, study: StudyRun) -> list[Phrase]:
        return [Phrase("the user's tokeniser {label}", label=self.method)]

    def __str__(self) -> str:
        return self.method


@dataclass(frozen=True)
class UserMeasureSpec(MeasureSpec):
    """Measures a `UserFile` on "held out" or "training" text."""

    tokeniser: UserFile

    def build_job(self, study: StudyRun) -> Job[IntrinsicMetrics]:
        """Raise `Unavailable` for count tables, unless the file splits text as they were split."""
        if self.tokeniser.file.pretokeniser_config != DEFAULT_PRETOKENISER_CONFIG:
            for corpus in study.list_corpora(self.tokeniser.text):
                require_raw_text(corpus.held_out if self.text == "held out" else corpus.train)
        return super().build_job(study)


def list_user_files(study: StudyRun, text: str = MAIN) -> list[UserFile]:
    """Return the files of `--tokeniser`, for models that train on `text`."""
    return [UserFile(label, data, text) for label, data in study.inputs.user_tokenisers.items()]


def get_round_trip_errors(measured: IntrinsicMetrics) -> RoundTripErrors:
    return RoundTripErrors(measured.is_lossless, Counter(measured.dropped))


def check_user_files(study: StudyRun, requirements: Iterable[Requirement]) -> None:
    """Raise `InputError` if a user's file in `requirements` loses too much of the study's text."""
    for spec in requirements:
        if isinstance(spec, UserMeasureSpec):
            with suppress(Unavailable):  # no model can train on this text either
                _check_lost_text(study, spec)


def _check_lost_text(study: StudyRun, spec: UserMeasureSpec) -> None:
    option = f"--tokeniser {spec.tokeniser}"
    try:
        measured = study.executor.get_result(spec.build_job(study))
    except EncodingError as error:
        raise InputError(f"{option} fails on the {spec.text} text, as {error}") from None
    errors = get_round_trip_errors(measured)
    if (lost_percent := errors.compute_lost_percent(measured.raw_bytes)) > MAX_LOST_PERCENT:
        raise InputError(
            f"{option}: it drops or makes unknown {lost_percent:.3g}% of the {spec.text} text, "
            f"where the limit is {MAX_LOST_PERCENT}%: {errors}. Its figures would mislead. Use a "
            "tokeniser that holds all 256 bytes."
        )
