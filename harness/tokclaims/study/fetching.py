"""Fetching a study's missing evidence before any training, and reporting all failures."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tokclaims.data.sources.authors import AuthorsSplit, get_split, list_upstream_files
from tokclaims.data.sources.catalogue import SOURCES, Host
from tokclaims.data.sources.hub_models import get_config_file
from tokclaims.data.sources.resolver import SourceResolver
from tokclaims.data.sources.windows import Window, get_window, probe_window
from tokclaims.errors import FetchError, InputError
from tokclaims.study.download_plan import Fetchable, filter_feasible, plan_downloads
from tokclaims.study.downstream import Arm, format_checkpoint_name
from tokclaims.study.requirements import Requirement
from tokclaims.study.scheduling import check_gpus
from tokclaims.study.study_run import StudyRun
lazy from tokclaims.data.sources.transfer import fetch_file

FetchErrors = dict[Fetchable, FetchError]

_MAX_PROBE_RETRIES = 4  # 36 seconds in total, which outlasts a brief outage


class _HubCheckpoint(NamedTuple):
    name: str
    revision: str | None


def fetch_required_evidence(study: StudyRun, requirements: list[Requirement]) -> None:
    """Download all the evidence that `requirements` need, or raise `InputError`.

    Nothing is downloaded unless every file is reachable and any required GPU works.
    """
    missing = _list_missing_evidence(study, requirements)
    remedy = "Run again, or see `tokclaims fetch --help` to do without it."
    _raise_fetch_errors(_probe_evidence(study.inputs.resolver, missing), remedy)
    if missing:
        check_gpus(study, requirements)
    _raise_fetch_errors(_download_evidence(study, requirements, missing), remedy)


def fetch_available_evidence(study: StudyRun, requirements: list[Requirement]) -> int:
    """Download whatever missing evidence is reachable, and return the number of missing items.

    Raises `InputError` at the end if any item failed.
    """
    missing = _list_missing_evidence(study, requirements)
    errors = _probe_evidence(study.inputs.resolver, missing)
    reachable = [evidence for evidence in missing if evidence not in errors]
    errors |= _download_evidence(study, requirements, reachable)
    _raise_fetch_errors(errors, "The rest is stored: a run without --fetch tests what it can.")
    return len(missing)


def _list_missing_evidence(study: StudyRun, requirements: list[Requirement]) -> list[Fetchable]:
    files = [
        download.evidence
        for download in plan_downloads(study, requirements)
        if download.status.state == "to fetch"
    ]
    return files + list(_find_hub_checkpoints(study, requirements))


def _find_hub_checkpoints(
    study: StudyRun, requirements: list[Requirement]
) -> dict[Fetchable, _HubCheckpoint]:
    """Return the required Hub checkpoints, keyed by the config file that is probed for each."""
    checkpoints: dict[Fetchable, _HubCheckpoint] = {}
    arms = [item for item in filter_feasible(study, requirements) if isinstance(item, Arm)]
    for arm in arms:
        if (model := study.profile.trained_models.get(arm.model)) and model.checkpoint:
            for seed in model.seeds:
                name = format_checkpoint_name(model.checkpoint, arm.tokeniser, seed)
                if config := get_config_file(name, model.revision):
                    checkpoints[config] = _HubCheckpoint(name, model.revision)
    return checkpoints


def _probe_evidence(resolver: SourceResolver, missing: list[Fetchable]) -> FetchErrors:
    """Check that `missing` is reachable, using metadata requests only.

    Once one host has exhausted its retries, the other host gets a single attempt.
    """

    def probe_file(evidence: Fetchable, any_host_is_down: bool) -> None:
        retries = 0 if any_host_is_down else _MAX_PROBE_RETRIES
        if isinstance(evidence, Window):
            probe_window(resolver, evidence, retries)
        elif isinstance(evidence, AuthorsSplit):
            list_upstream_files(evidence, retries)
        else:
            fetch_file(evidence.source, evidence.name, retries, "0-0")

    return _collect_fetch_errors(probe_file, missing)


def _download_evidence(
    study: StudyRun, requirements: list[Requirement], missing: list[Fetchable]
) -> FetchErrors:
    resolver = study.inputs.resolver
    checkpoints = _find_hub_checkpoints(study, requirements)

    def download_file(evidence: Fetchable, _: bool) -> None:
        if evidence in checkpoints:
            checkpoint = checkpoints[evidence]
            study.inputs.get_checkpoint_directory(checkpoint.name, checkpoint.revision)
        elif isinstance(evidence, Window):
            get_window(resolver, evidence)
        elif isinstance(evidence, AuthorsSplit):
            get_split(resolver, evidence)
        else:
            resolver.resolve_file(evidence)

    return _collect_fetch_errors(download_file, missing)


def _collect_fetch_errors(
    attempt: Callable[[Fetchable, bool], None], missing: Iterable[Fetchable]
) -> FetchErrors:
    """Call `attempt(evidence, any_host_is_down)` on each of `missing`, and return the errors.

    Evidence on a host that is already known to be down fails without an attempt.
    """
    errors: FetchErrors = {}
    errors_by_down_host: dict[Host, FetchError] = {}
    for evidence in missing:
        source = SOURCES[evidence.source] if isinstance(evidence, Window) else evidence.source
        if source.host in errors_by_down_host:
            errors[evidence] = FetchError(source.title, errors_by_down_host[source.host].cause)
            continue
        try:
            attempt(evidence, bool(errors_by_down_host))
        except FetchError as error:
            errors[evidence] = error
            if error.host_is_down:
                errors[evidence] = errors_by_down_host[source.host] = FetchError(
                    source.title, error.cause
                )
    return errors


def _raise_fetch_errors(errors: FetchErrors, remedy: str) -> None:
    files_by_cause: dict[str, dict[str, None]] = defaultdict(dict)
    for error in errors.values():
        files_by_cause[error.cause][error.file] = None
    if files_by_cause:
        lines = [f"  {file} ({cause})" for cause, files in files_by_cause.items() for file in files]
        summary = f"Fetching failed ({'; '.join(files_by_cause)}). {remedy}"
        raise InputError("\n".join(["Could not fetch:", *lines, summary]))
