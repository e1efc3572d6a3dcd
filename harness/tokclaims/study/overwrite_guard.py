"""Protection against overwriting another study's report, since study names can collide.

Reports contain no paths, so the store records each report's input locations. Inputs edited at the
same paths count as the same study, and the gate reports the change. So does another file under the
same `--tokeniser` label.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tokclaims.engine.store import get_cache_directory, hash_key, write_entry
from tokclaims.errors import InputError
from tokclaims.study.provenance import TOKENISER_DIGEST_PREFIX
from tokclaims.study.study_run import StudyRun
from tokclaims.verdicts.serialization import (
    BASELINE_FILE_NAME,
    REPORT_FILE_NAME,
    JsonObject,
    read_baseline,
    read_report,
)

_OVERWRITE_HINT = (
    "which would be lost. "
    "Pass --study NAME to use another name, or delete that directory to replace it."
)


def check_report_overwrite(study: StudyRun, report_directory: Path, accepting: bool) -> None:
    """Raise `InputError` if the report in `report_directory` is of other inputs than `study`.

    `accepting` is whether the run would also replace the baseline.
    """
    has_user_inputs = study.inputs.user_corpora or study.inputs.user_tokenisers
    if not (has_user_inputs or study.profile_file or study.options.study):
        return
    if not (existing_report := _read_existing_report(report_directory)):
        return
    existing_labels = [
        name.removeprefix(TOKENISER_DIGEST_PREFIX)
        for name in existing_report["digests"]
        if name.startswith(TOKENISER_DIGEST_PREFIX)
    ]
    if set(existing_labels) != study.inputs.user_tokenisers.keys():
        option = (
            f"--tokeniser {', '.join(existing_labels)}" if existing_labels else "no --tokeniser"
        )
        raise InputError(f"{report_directory} holds a study with {option}, {_OVERWRITE_HINT}")
    locations_directory = _get_locations_directory(study, existing_report["digests"])
    try:
        marker_path = locations_directory / _hash_input_locations(study, report_directory)
        if marker_path.exists() or _has_same_inputs(study, existing_report):
            return
    except InputError:  # an unreadable corpus fails the run, which then writes nothing
        return
    # Without recorded locations the check is inconclusive, and the gate compares any baseline.
    has_baseline = (report_directory / BASELINE_FILE_NAME).exists()
    if not locations_directory.exists() and has_baseline and not accepting:
        return
    raise InputError(
        f"{report_directory} holds the study of another corpus or profile, {_OVERWRITE_HINT}"
    )


def record_input_locations(
    study: StudyRun, report_directory: Path, digests: Mapping[str, str]
) -> None:
    with suppress(OSError):  # a missing record can only cause a refusal, never a lost report
        marker_name = _hash_input_locations(study, report_directory)
        write_entry(_get_locations_directory(study, digests) / marker_name, b"")


def _read_existing_report(report_directory: Path) -> JsonObject | None:
    for read, name in ((read_report, REPORT_FILE_NAME), (read_baseline, BASELINE_FILE_NAME)):
        with suppress(InputError):
            return read(report_directory / name)
    return None


def _get_locations_directory(study: StudyRun, digests: Mapping[str, str]) -> Path:
    return get_cache_directory() / "studies" / hash_key(study.name, dict(digests))


def _hash_input_locations(study: StudyRun, report_directory: Path) -> str:
    """Hash the input paths relative to `report_directory`, so that a project can be moved."""
    paths_by_input = {
        language: corpus.paths + corpus.held_out
        for language, corpus in study.inputs.user_corpora.items()
    }
    paths_by_input["profile"] = [study.profile_file] if study.profile_file else []
    relative_paths = {
        name: [os.path.relpath(path.resolve(), report_directory.resolve()) for path in paths]
        for name, paths in paths_by_input.items()
    }
    return hash_key(study.profile_name, relative_paths)


def _has_same_inputs(study: StudyRun, existing_report: JsonObject) -> bool:
    """Return whether `study` has the inputs of `existing_report`. It may add languages."""
    if existing_report["digests"].get("profile") != study.profile.digest:
        return False
    if "provenance" not in existing_report:  # only a baseline exists
        corpora = [
            (language, study.corpus(language).digest) for language in study.inputs.user_corpora
        ]
        return not corpora or existing_report["digests"].get("corpus") == hash_key(corpora)
    return all(
        study.corpus(language).digest == corpus["sha256"]
        if (language := corpus["language"]) in study.inputs.user_corpora
        else language in study.profile.text
        and corpus["name"].startswith(study.inputs.get_corpus_title(language))
        for corpus in existing_report["provenance"].get("corpora", [])
    )
