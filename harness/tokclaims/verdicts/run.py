"""The controller of a run: it gathers the results, writes the report and sets the exit status."""

import json
import os
import traceback
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from tokclaims.errors import InputError
from tokclaims.formatting import escape_control_characters
from tokclaims.verdicts import gate, snapshots
from tokclaims.verdicts.baseline import build_baseline
from tokclaims.verdicts.claims import Provenance
from tokclaims.verdicts.collection import MANIFEST_KEY, WORKER_OUTPUT_KEY
from tokclaims.verdicts.declarations import Manifest
from tokclaims.verdicts.findings import (
    DeclarationResults,
    build_claim_entry,
    build_section_entries,
    build_snapshot_entries,
)
from tokclaims.verdicts.options import is_accept_requested
from tokclaims.verdicts.outcomes import ERROR_OUTCOMES, Result, read_result
from tokclaims.verdicts.publish import publish_report
from tokclaims.verdicts.serialization import (
    BASELINE_FILE_NAME,
    REPORT_FORMAT,
    JsonObject,
    encode_json,
    read_baseline,
)
from tokclaims.verdicts.staleness import mark_study_stale
from tokclaims.verdicts.terminal import write_checks, write_errors, write_misses, write_verdicts

EXIT_UNCHANGED, EXIT_CHANGED, EXIT_INTERRUPTED, EXIT_ERROR, EXIT_BAD_INPUT = map(
    pytest.ExitCode, range(5)
)

_MAX_DETAILED_CLAIMS = 3  # a run of more claims prints their checks only with -v

PAGE_FILE_NAME = "index.html"

Conclusion = tuple[pytest.ExitCode, list[str]]  # the exit status, and the lines that explain it


class RunController:
    def __init__(self, config: pytest.Config, study_directory: Path) -> None:
        self.config = config
        self.study_directory = study_directory
        self.results: dict[str, Result] = {}
        self.problems: list[str] = []  # errors that belong to no single test
        self.has_unrelated_failures = False  # tests that share the run but are not the suite's
        self.is_interrupted = False
        self.is_partial = False
        self.declaration_results: DeclarationResults = []
        self.claims: list[JsonObject] = []
        self.sections: list[JsonObject] = []
        self.summary_lines: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if result := read_result(report):
            self.results[report.nodeid] = result  # a failed teardown overrules the call
        elif report.failed:
            self.has_unrelated_failures = True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.problems.append(f"{report.nodeid} could not be collected")

    def pytest_internalerror(self) -> None:
        self.problems.append("pytest had an internal error")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest also comes here, with a subclass, when it stops for errors or for -x.
        self.is_interrupted |= excinfo.type in (KeyboardInterrupt, pytest.exit.Exception)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        output = getattr(node, "workeroutput", {})
        if WORKER_OUTPUT_KEY in output:
            self.config.stash[MANIFEST_KEY] = Manifest.from_json(output[WORKER_OUTPUT_KEY])
        if output.get("exitstatus") == EXIT_INTERRUPTED:
            self.is_interrupted = True
        elif error:
            self.problems.append(f"the worker {node.gateway.id} died")

    # The innermost wrapper: after syrupy has changed the status, and before the terminal summary.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> Generator[None]:
        yield
        manifest = self.config.stash.get(MANIFEST_KEY, None)
        if manifest is None and self.results:
            manifest = Manifest([], [], "", ["no worker finished"])
        is_dry_run = self.config.getoption("collectonly") or self.config.getoption(
            "setuponly", False
        )
        if not manifest or not (manifest.tests or manifest.problems or self.problems) or is_dry_run:
            return
        # syrupy sets a bit of the exit status if it finds unused snapshot files.
        self.has_unrelated_failures |= bool(session.exitstatus & ~exitstatus)
        try:
            status, self.summary_lines = self._conclude_run(manifest)
        except KeyboardInterrupt:
            status = EXIT_INTERRUPTED
            self.summary_lines = ["Interrupted while writing the report."]
        except InputError as error:
            status = EXIT_BAD_INPUT
            self.summary_lines = [str(error)]
        except Exception:
            status = EXIT_ERROR
            self.summary_lines = [traceback.format_exc(), self._describe_unwritten_report()]
        if status == EXIT_ERROR:
            mark_study_stale(self.study_directory)
        session.exitstatus = max(status, EXIT_CHANGED) if self.has_unrelated_failures else status

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield
        if self.summary_lines:
            is_detailed = (
                self.is_partial
                or len(self.claims) <= _MAX_DETAILED_CLAIMS
                or self.config.get_verbosity() > 0
            )
            for claim in self.claims if is_detailed else ():
                write_checks(terminalreporter, self.declaration_results, claim)
            # A claim that -x interrupted has no verdict, so its misses are listed separately.
            judged_ids = {claim["id"] for claim in self.claims}
            write_misses(
                terminalreporter,
                [
                    (test, result)
                    for test, result in self.declaration_results
                    if test.claim not in judged_ids
                ],
            )
            write_errors(terminalreporter, self.declaration_results)
            write_verdicts(
                terminalreporter,
                study=self.study_directory.name,
                claims=self.claims,
                results=self.declaration_results,
            )
            if not is_detailed:
                terminalreporter.line(
                    "Add -v, or run one claim, to see every check's numbers.", light=True
                )
            terminalreporter.line(escape_control_characters("\n" + "\n".join(self.summary_lines)))

    def _conclude_run(self, manifest: Manifest) -> Conclusion:
        self.is_partial = bool(manifest.partial_reason)
        problems = list(dict.fromkeys(manifest.problems + self.problems))
        unreported_tests = [test for test in manifest.tests if test.nodeid not in self.results]
        is_stopped = self.is_interrupted or (unreported_tests and self.config.getoption("maxfail"))
        missing_result = Result("broken", "the run ended without a result")
        self.declaration_results = [
            (test, self.results.get(test.nodeid, missing_result)) for test in manifest.tests
        ]
        if is_stopped:
            self.declaration_results = [
                (test, result)
                for test, result in self.declaration_results
                if result is not missing_result
            ]
        # A claim with checks still to run has no verdict yet.
        finished_ids = {test.claim for test, _ in self.declaration_results}
        finished_ids -= {test.claim for test in unreported_tests if is_stopped}
        self.claims = [
            build_claim_entry(claim, self.declaration_results)
            for claim in manifest.claims
            if claim.id in finished_ids
        ]
        self.sections = build_section_entries(manifest.sections, self.declaration_results)

        is_broken = problems or any(
            result.outcome in ERROR_OUTCOMES for _, result in self.declaration_results
        )
        if is_broken and not self.is_interrupted:
            return EXIT_ERROR, [*problems, f"The run broke. {self._describe_unwritten_report()}"]
        if is_stopped:
            return EXIT_INTERRUPTED, [f"The run stopped early. {self._describe_unwritten_report()}"]
        return (
            self._compare_partial_run(manifest.partial_reason)
            if manifest.partial_reason
            else self._write_report()
        )

    def _compare_partial_run(self, partial_reason: str) -> Conclusion:
        snapshot_ids = [test.id for test, _ in self.declaration_results if test.kind == "snapshot"]
        file_errors = {
            name: message
            for name, message in self._find_missing_snapshots().items()
            if name in snapshot_ids
        }
        status, lines = self._compare_with_baseline(
            self._build_findings(file_errors), is_complete=False
        )
        note = f"A partial run: {partial_reason}. The verdicts cover only what ran."
        return status, [*lines, note, self._describe_unwritten_report()]

    def _write_report(self) -> Conclusion:
        snapshot_results = {
            test.id: result for test, result in self.declaration_results if test.kind == "snapshot"
        }
        stored_digests = snapshots.hash_stored_snapshots(self.study_directory)
        unused = [name for name in stored_digests if name not in snapshot_results]
        file_errors = (
            dict.fromkeys(unused, "no test takes it any more") | self._find_missing_snapshots()
        )
        # Only --snapshot-update removes a snapshot from the baseline.
        snapshot_digests = (self._read_baseline_if_valid().get("snapshots") or {}) | stored_digests
        removed_files = []
        if is_updating := self.config.getoption("update_snapshots", False):
            digests = (
                (name, result.digest or stored_digests.get(name))
                for name, result in snapshot_results.items()
            )
            snapshot_digests = {name: digest for name, digest in digests if digest}
            file_errors = {}
            removed_files = [f"{snapshots.DIRECTORY_NAME}/{name}" for name in unused]
        provenance = self.config.hook.pytest_claims_provenance(config=self.config) or Provenance()
        report = {
            "format": REPORT_FORMAT,
            "study": self.study_directory.name,
            "digests": dict(sorted(provenance.digests.items())),
            "provenance": dict(provenance.details),
        } | self._build_findings(file_errors)
        # The renderer gets its own copy, just as a reader of the saved file would.
        rendered_files = self.config.hook.pytest_claims_render(
            report=json.loads(encode_json(report)), study_directory=self.study_directory
        )
        accepted_files = {
            f"{snapshots.DIRECTORY_NAME}/{name}": result.snapshot.encode()
            for name, result in snapshot_results.items()
            if result.snapshot is not None
        }
        if is_accept_requested(self.config):
            accepted_files[BASELINE_FILE_NAME] = encode_json(
                build_baseline(report, snapshot_digests)
            )
        elif is_updating and "snapshots" in (baseline := self._read_baseline_if_valid()):
            accepted_files[BASELINE_FILE_NAME] = encode_json(
                baseline | {"snapshots": dict(sorted(snapshot_digests.items()))}
            )
        try:
            publish_report(
                self.study_directory,
                report,
                rendered_files=rendered_files,
                accepted_files=accepted_files,
                removed_files=removed_files,
            )
        except OSError as error:
            hint = "Free disk space there, or pass another directory with --reports."
            directory = self._get_display_path()
            return EXIT_ERROR, [f"Could not write to {directory}: {error.strerror}. {hint}"]
        status, lines = self._compare_with_baseline(report, is_complete=True)
        page_note = (
            f"{PAGE_FILE_NAME}, which has the evidence for each verdict."
            if PAGE_FILE_NAME in rendered_files
            else ""
        )
        if snapshot_results and not snapshot_digests:
            lines.append("This study has no snapshots yet: --snapshot-update writes them.")
        return status, [f"Wrote {self._get_display_path()}{os.sep}{page_note}", *lines]

    def _build_findings(self, file_errors: dict[str, str]) -> JsonObject:
        entries = build_snapshot_entries(self.declaration_results, file_errors)
        findings = {"study": self.study_directory.name, "claims": self.claims, "snapshots": entries}
        return findings | ({"sections": self.sections} if self.sections else {})

    def _read_baseline_if_valid(self) -> JsonObject:
        """Return the baseline, or {} if it is missing or invalid.

        `_compare_with_baseline` reports an invalid one, and `--accept` replaces it.
        """
        path = self.study_directory / BASELINE_FILE_NAME
        with suppress(InputError):
            return read_baseline(path) if path.exists() else {}
        return {}

    def _find_missing_snapshots(self) -> dict[str, str]:
        """Return an error message for each snapshot that the baseline lists and has no file."""
        stored_names = snapshots.list_stored_snapshots(self.study_directory)
        accepted_names = self._read_baseline_if_valid().get("snapshots") or ()
        missing = [name for name in accepted_names if name not in stored_names]
        return dict.fromkeys(missing, "the baseline lists it, but its file is missing")

    def _compare_with_baseline(self, report: JsonObject, is_complete: bool) -> Conclusion:
        baseline_path = self._get_display_path() / BASELINE_FILE_NAME
        is_unchanged = True
        if is_accept_requested(self.config):
            lines = [f"Accepted as the baseline, {baseline_path}."]
        elif baseline_path.exists():
            is_unchanged, lines = gate.compare_with_baseline(report, baseline_path, is_complete)
            if is_complete and not is_unchanged:
                lines += gate.describe_value_changes(read_baseline(baseline_path), report)
        elif gate.is_baseline_required():
            is_unchanged = False
            lines = [f"There is no baseline at {baseline_path}. {gate.BASELINE_REQUIRED_HINT}"]
        else:
            lines = ["This study has no baseline yet: --accept writes one."]
        changes = gate.describe_snapshot_changes(report["snapshots"])
        return EXIT_UNCHANGED if is_unchanged and not changes else EXIT_CHANGED, [*changes, *lines]

    def _describe_unwritten_report(self) -> str:
        directory = self._get_display_path()
        return f"Nothing was written: any report in {directory} is from an earlier run."

    def _get_display_path(self) -> Path:
        """Return the study's directory, relative to the working directory if it is under it."""
        working_directory = Path.cwd()
        return (
            self.study_directory.relative_to(working_directory)
            if self.study_directory.is_relative_to(working_directory)
            else self.study_directory
        )
