"""The external evidence that requirements need, and which of it is still to be fetched."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tokclaims.data.sources.authors import AuthorsSplit, plan_split
from tokclaims.data.sources.catalogue import SourceFile, get_gpt2_file, get_pairs_file
from tokclaims.data.sources.resolver import FetchStatus
from tokclaims.data.sources.windows import Window, plan_window
from tokclaims.errors import Unavailable
from tokclaims.study.downstream import Arm, list_benchmarks
from tokclaims.study.evaluation_texts import list_sources
from tokclaims.study.profile import MAIN
from tokclaims.study.released import File
from tokclaims.study.requirements import Requirement
from tokclaims.study.study_run import StudyRun

Fetchable = SourceFile | Window | AuthorsSplit


class PlannedDownload(NamedTuple):
    role: str
    evidence: Fetchable
    status: FetchStatus


def filter_feasible(study: StudyRun, requirements: list[Requirement]) -> list[Requirement]:
    """Drop the requirements that need the multilingual mix, if a language has no text."""
    if set(study.inputs.list_languages_without_text()) <= {study.profile.languages[0]}:
        return requirements
    return [item for item in requirements if item.study_text in (MAIN, None)]


def plan_downloads(study: StudyRun, requirements: list[Requirement]) -> list[PlannedDownload]:
    """Return each distinct piece of evidence with its status, including those already present."""
    downloads: dict[Fetchable, PlannedDownload] = {}
    for role, evidence in _list_evidence(study, filter_feasible(study, requirements)):
        if evidence not in downloads:
            downloads[evidence] = PlannedDownload(role, evidence, _get_status(study, evidence))
    return list(downloads.values())


def _list_evidence(
    study: StudyRun, requirements: list[Requirement]
) -> Iterator[tuple[str, Fetchable]]:
    for role, source in _list_texts(study, requirements):
        if isinstance(source, AuthorsSplit):
            if _get_status(study, source).state != "cached":
                yield "GPT-2's tokeniser", get_gpt2_file()
            role = f"the authors' split in {source.language}"
        yield role, source
    for requirement in requirements:
        for tokeniser in requirement.tokenisers:
            if isinstance(tokeniser, File) and study.profile.released:
                yield "released tokenisers", tokeniser.catalogue_entry
        if isinstance(requirement, Arm):
            for benchmark in list_benchmarks(study.profile, requirement):
                yield "minimal pairs", get_pairs_file(benchmark.name, benchmark.language)


def _list_texts(
    study: StudyRun, requirements: list[Requirement]
) -> Iterator[tuple[str, Window | AuthorsSplit]]:
    profile = study.profile
    study_texts = {item.study_text for item in requirements if item.study_text}
    # Every text but the main one depends on all the languages.
    languages = profile.languages if study_texts - {MAIN} else profile.languages[: len(study_texts)]
    for language in languages:
        source = profile.text.get(language)
        if language not in study.inputs.user_corpora and isinstance(source, Window | AuthorsSplit):
            yield f"text in {language}", source
    for text in dict.fromkeys(item.evaluation_text for item in requirements if profile.released):
        if text in ("windows", "full size", "union"):
            with suppress(Unavailable):
                for source in list_sources(profile, text):
                    yield f"test text ({text})", source


def _get_status(study: StudyRun, evidence: Fetchable) -> FetchStatus:
    resolver = study.inputs.resolver
    if isinstance(evidence, Window):
        return plan_window(resolver, evidence)
    if isinstance(evidence, AuthorsSplit):
        return plan_split(resolver, evidence)
    return resolver.plan_file(evidence)
