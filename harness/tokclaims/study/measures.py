"""Intrinsic measurements of a tokeniser from any source."""

from collections.abc import Iterable
from dataclasses import dataclass

from tokclaims.data.mixing import trim_to_proportions
from tokclaims.data.text import require_raw_text
from tokclaims.engine.jobs import Job
from tokclaims.formatting import Phrase
from tokclaims.study.evaluation_texts import (
    EvaluationText,
    describe_paper_text,
    describe_training_overlap,
    get_paper_text,
)
from tokclaims.study.jobs.audits import audit_vocabulary
from tokclaims.study.jobs.counting import build_count_job
from tokclaims.study.jobs.measuring import build_measure_job
from tokclaims.study.jobs.results import IntrinsicMetrics, SeedAudit
from tokclaims.study.jobs.token_totals import TokenTotals, count_tokens_by_text
from tokclaims.study.profile import MIX
from tokclaims.study.released import File
from tokclaims.study.requirements import JobSpec, TokeniserSource
from tokclaims.study.study_run import StudyRun


@dataclass(frozen=True)
class MeasureSpec(JobSpec[IntrinsicMetrics]):
    """Table 1's metrics of `tokeniser` on the first `share` of `text`.

    "held out" and "training" refer to the study text `tokeniser.text`. "held out" ignores `share`.
    """

    tokeniser: TokeniserSource
    text: EvaluationText
    share: float = 1

    @property
    def tokenisers(self) -> tuple[TokeniserSource, ...]:
        return (self.tokeniser,)

    @property
    def study_text(self) -> str | None:
        is_study_text = self.text in ("held out", "training")
        return self.tokeniser.text if is_study_text else self.tokeniser.study_text

    @property
    def evaluation_text(self) -> EvaluationText:
        return self.text

    def build_job(self, study: StudyRun) -> Job[IntrinsicMetrics]:
        match self.text:
            case "held out":
                text = study.get_held_out_text(self.tokeniser.text)
            case "training":
                text = study.get_tokeniser_training_text(self.tokeniser.text, self.share)
            case paper_text:
                text = get_paper_text(study, paper_text, self.share)
        return build_measure_job(self.tokeniser.build_input(study), text)

    def describe_result(self, study: StudyRun, result: IntrinsicMetrics) -> list[Phrase]:
        if self.text == "training":
            return []
        if self.text != "held out":
            return describe_paper_text(study, self.text, self.share)
        phrases = [Phrase("held out: {held_out:MB}", held_out=result.raw_bytes)]
        corpora = study.list_corpora(self.tokeniser.text)
        if removed_bytes := sum(corpus.removed_bytes for corpus in corpora):
            template = "{removed:MB} of held-out text removed, as also trained on"
            phrases.append(Phrase(template, removed=removed_bytes))
        return phrases


def list_measure_specs(tokenisers: Iterable[TokeniserSource]) -> list[MeasureSpec]:
    """Return the requirements of `StudyResults.metrics` for each of `tokenisers`."""
    return [MeasureSpec(tokeniser, tokeniser.default_evaluation_text) for tokeniser in tokenisers]


@dataclass(frozen=True)
class LanguageTotalsSpec(JobSpec[TokenTotals]):
    """The tokens of each language of a released file, with all held-out texts cut to one size."""

    file: File

    @property
    def tokenisers(self) -> tuple[TokeniserSource, ...]:
        return (self.file,)

    @property
    def study_text(self) -> str:
        return MIX

    def build_job(self, study: StudyRun) -> Job[TokenTotals]:
        texts = [require_raw_text(corpus.held_out) for corpus in study.list_corpora(MIX)]
        language_count = len(study.profile.get_languages(self.file.text))
        texts = trim_to_proportions(texts, [1] * len(texts))[:language_count]
        counts = tuple(map(build_count_job, texts))
        return Job(count_tokens_by_text, (self.file.build_input(study), counts))

    def describe_result(self, study: StudyRun, result: TokenTotals) -> list[Phrase]:
        template = "tokens counted on: {counted:MB} of {language} ({corpus})"
        languages = study.profile.get_languages(self.file.text)
        phrases = [
            Phrase(template, counted=size, language=language, corpus=study.corpus(language).name)
            for language, size in zip(languages, result.raw_bytes, strict=True)
        ]
        return phrases + describe_training_overlap(study, self.file.text)


@dataclass(frozen=True)
class CoverageAuditSpec(JobSpec[SeedAudit]):
    """The pretokens of Table 1's windows that are not single entries of `tokeniser`."""

    tokeniser: TokeniserSource

    @property
    def tokenisers(self) -> tuple[TokeniserSource, ...]:
        return (self.tokeniser,)

    @property
    def study_text(self) -> str | None:
        return self.tokeniser.study_text

    @property
    def evaluation_text(self) -> EvaluationText:
        return "windows"

    def build_job(self, study: StudyRun) -> Job[SeedAudit]:
        counts = build_count_job(get_paper_text(study, "windows"))
        return Job(audit_vocabulary, (self.tokeniser.build_input(study), counts))
