"""A study's inputs and settings. They omit times, hosts and paths, so reruns are identical."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from tokclaims.data.corpora import Corpus
from tokclaims.data.sources.catalogue import Origin
from tokclaims.engine.store import hash_bytes, hash_key
from tokclaims.errors import InputError
from tokclaims.study.arguments import Options, format_corpus_name
from tokclaims.study.study_run import StudyRun
from tokclaims.verdicts import Provenance

InputRecord = dict[str, Any]  # JSON, so that an xdist worker can send it
RELEASED_DIR_OPTION = ("--released-dir", "comp-vs-like")  # a clone's default name
TOKENISER_DIGEST_PREFIX = "tokeniser "  # followed by the label, in a report's `digests`


def build_input_record(study: StudyRun) -> InputRecord:
    """Return the inputs that this process has read, with their digests at the time of reading."""
    corpora = study.inputs.corpora
    return {
        "profile": {study.profile_name: study.profile.digest},
        "library": study.versions,
        "corpus": {
            language: _build_corpus_entry(language, corpus) for language, corpus in corpora.items()
        },
        "tokeniser": {
            label: hash_bytes(data) for label, data in study.inputs.user_tokenisers.items()
        },
        "evidence": {
            name: list(map(list, origins)) for name, origins in study.inputs.origins.items()
        },
        "reader_warnings": {
            language: list(map(list, corpus.reader_warnings))
            for language, corpus in corpora.items()
        },
    }


def build_provenance(study: StudyRun, worker_records: Sequence[InputRecord]) -> Provenance:
    """Merge this process's inputs with `worker_records`. Raises `InputError` if they disagree."""
    merged: InputRecord = defaultdict(dict)
    for record in (build_input_record(study), *worker_records):
        for kind, entries in record.items():
            for name, value in entries.items():
                if merged[kind].setdefault(name, value) != value:
                    raise InputError(f"The {kind} ({name}) changed during the run. Run again.")
    corpora = [
        merged["corpus"][language]
        for language in study.profile.languages
        if language in merged["corpus"]
    ]
    origins = {tuple(origin) for rows in merged["evidence"].values() for origin in rows}
    user_origins = [
        Origin("tokeniser", label, digest, "unverified")
        for label, digest in merged["tokeniser"].items()
    ]
    settings = study.profile.model_dump(mode="json", exclude_none=True, exclude={"reading"})
    for model in settings["models"].values():
        if "checkpoint" in model:
            model["checkpoint"] = PurePath(model["checkpoint"]).name
    details = {
        "profile": study.profile_name,
        "command": ["tokclaims", "run", *list_options(study), *(["--fetch"] if origins else [])],
        "at_paper_scale": study.is_at_paper_scale,
        "corpora": corpora,
        "sources": [Origin(*origin)._asdict() for origin in [*sorted(origins), *user_origins]],
        "versions": study.versions,
        "settings": settings,
    }
    corpus_digest = hash_key([(corpus["language"], corpus["sha256"]) for corpus in corpora])
    digests = {"profile": study.profile.digest, "corpus": corpus_digest}
    digests |= {TOKENISER_DIGEST_PREFIX + origin.file: origin.sha256 for origin in user_origins}
    return Provenance(digests, details)


def list_options(study: StudyRun) -> list[str]:
    """Return the command-line options that define `study`, with names in place of paths."""
    options = study.options
    arguments = []
    if options.profile != Options().profile:
        arguments += ["--profile", PurePath(options.profile).name]
    for flag, field in (("--corpus", "paths"), ("--held-out", "held_out")):
        for language, corpus in study.inputs.user_corpora.items():
            prefix = "" if language == study.profile.languages[0] else f"{language}="
            if paths := getattr(corpus, field):
                arguments += [flag, prefix + format_corpus_name(paths)]
    for name, setting in options.reading.items():
        for value in setting if isinstance(setting, tuple) else filter(None, [setting]):
            arguments += ["--" + name.replace("_", "-"), *([] if value is True else [value])]
    for label in study.inputs.user_tokenisers:
        arguments += ["--tokeniser", f"{label}=tokenizer.json"]
    arguments += ["--study", options.study] if options.study else []
    return [*arguments, *RELEASED_DIR_OPTION] if study.adds_released_files else arguments


def _build_corpus_entry(language: str, corpus: Corpus) -> InputRecord:
    entry: InputRecord = {
        "language": language,
        "name": corpus.name,
        "train_bytes": corpus.train.size,
        "held_out_bytes": corpus.held_out.size,
        "removed_bytes": corpus.removed_bytes,
        "sha256": corpus.digest,
    }
    for warning in corpus.reader_warnings:
        entry[warning.kind] = entry.get(warning.kind, 0) + warning.occurrence_count
    return entry
