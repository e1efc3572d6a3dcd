"""Collecting a run's claims and checks, and detecting whether they are the complete suite."""

import os
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from tokclaims.suite import is_claim_module
from tokclaims.verdicts.claims import Claim, Section
from tokclaims.verdicts.declarations import Declaration, Manifest, read_declaration
from tokclaims.verdicts.options import is_claims_accept_requested
from tokclaims.verdicts.staleness import mark_study_stale

MANIFEST_KEY = pytest.StashKey[Manifest]()
WORKER_OUTPUT_KEY = "claims_manifest"

_HOOK_NAMES = ("pytest_claims_study", "pytest_claims_provenance", "pytest_claims_render")
_SUBSET_OPTIONS = {
    "collectonly": "--collect-only",
    "setuponly": "--setup-only",
    "lf": "--last-failed",
    "stepwise": "--stepwise",
    "ignore_glob": "--ignore-glob",
}


def is_claim_directory_targeted(directory: Path, arguments: list[str]) -> bool:
    """Return whether any of `arguments`, relative to `directory`, has claim modules in it."""
    modules = (path for argument in arguments for path in (directory / argument).glob("*.py"))
    return any(map(is_claim_module, modules))


class ClaimCollector:
    """Builds the manifest in each process that collects: the only one, or every xdist worker."""

    def __init__(self, config: pytest.Config, study_directory: Path) -> None:
        self.config = config
        self.study_directory = study_directory
        self.claims: dict[Path, Claim] = {}
        self.sections: dict[Path, Section] = {}
        self.tests: list[Declaration] = []
        self.skipped_paths: list[Path] = []
        # Claim modules whose import failed or was skipped, so that their CLAIM was never seen.
        self.failed_import_paths: list[Path] = []
        self.initial_hook_count = self._count_hooks()

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(
        self, collector: pytest.Collector, name: str, obj: object
    ) -> None:
        if name == "CLAIM" and isinstance(obj, Claim) and isinstance(collector, pytest.Module):
            explanation = obj.explanation or collector.obj.__doc__ or ""
            self.claims[collector.path] = replace(obj, explanation=explanation)
        if name == "SECTION" and isinstance(obj, Section) and isinstance(collector, pytest.Module):
            explanation = obj.explanation or collector.obj.__doc__ or ""
            self.sections[collector.path] = replace(obj, explanation=explanation)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.skipped:
            self.skipped_paths.append(collector.path)
        if not report.passed and is_claim_module(collector.path):
            self.failed_import_paths.append(collector.path)
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        # This hook sees the tests in the order they are declared, whatever order they run in.
        if isinstance(item, pytest.Function):
            test = read_declaration(item, self.claims.get(item.path), self.sections.get(item.path))
            self.tests += [test] if test else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Mark the report stale until this run replaces it: a killed run cannot do so later."""
        selected_nodeids = {item.nodeid for item in session.items}
        if self.claims and not self._build_manifest(selected_nodeids).partial_reason:
            mark_study_stale(self.study_directory)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        if self.config.pluginmanager.has_plugin("dsession"):
            return result  # an xdist controller collects nothing
        if self.claims or self.tests or self.failed_import_paths:
            self._publish_manifest(self._build_manifest({item.nodeid for item in session.items}))
        elif is_claims_accept_requested(self.config) and not session.testsfailed:
            raise pytest.UsageError(
                "--accept found no claims: pass the directory that contains them"
            )
        return result

    def _build_manifest(self, selected_nodeids: set[str]) -> Manifest:
        tests = [test for test in self.tests if test.nodeid in selected_nodeids]
        partial_reason = next(self._iter_partial_reasons(len(self.tests) - len(tests)), "")
        claims = sorted(self.claims.values(), key=lambda claim: (claim.order, claim.id))
        return Manifest(
            claims=claims,
            tests=tests,
            partial_reason=partial_reason,
            problems=list(self._iter_problems(partial_reason)),
            sections=sorted(self.sections.values(), key=lambda section: section.id),
        )

    def _publish_manifest(self, manifest: Manifest) -> None:
        """Send `manifest` to the controller. Raise `pytest.UsageError` if the run is invalid."""
        if self._count_hooks() != self.initial_hook_count:
            # An xdist controller would never load that conftest.py, and would report without it.
            raise pytest.UsageError(
                "a conftest.py with pytest_claims_* hooks was found only during collection: "
                "name its directory on the command line, or move the hooks to the top-level one"
            )
        for flag in ("--accept", "--snapshot-update"):
            if (
                manifest.partial_reason
                and self.config.getoption(flag, False)
                and not self.failed_import_paths
            ):
                raise pytest.UsageError(
                    f"{flag} needs the whole suite, but {manifest.partial_reason}"
                )
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput[WORKER_OUTPUT_KEY] = manifest.to_json()
        else:
            self.config.stash[MANIFEST_KEY] = manifest

    def _iter_partial_reasons(self, deselected_count: int) -> Iterator[str]:
        for option, flag in _SUBSET_OPTIONS.items():
            if self.config.getoption(option, False):
                yield f"{flag} was given"
        if deselected_count:
            yield f"{deselected_count} of its tests were deselected"
        if not self._are_all_claims_targeted():
            yield "the run does not target the directory that contains all the claims"
        if any(
            self._is_in_claim_tree(path)
            for path in self._resolve_paths(self.config.getoption("ignore"))
        ):
            yield "--ignore was given"

    def _are_all_claims_targeted(self) -> bool:
        directories = [path for path in self._resolve_paths(self.config.args) if path.is_dir()]

        def is_targeted(path: Path) -> bool:
            return any(path.is_relative_to(directory) for directory in directories)

        if not self.claims or not all(map(is_targeted, self.claims)):
            return False
        # pytest never looks outside its targets, so look for claims in the enclosing directories.
        root = self.config.rootpath
        relative_paths = [
            path.relative_to(root) for path in self.claims if path.is_relative_to(root)
        ]
        return not any(
            not is_targeted(path) and is_claim_module(path)
            for top_directory in {root / path.parts[0] for path in relative_paths}
            for path in top_directory.rglob("*.py")
        )

    def _iter_problems(self, partial_reason: str) -> Iterator[str]:
        for path in self.skipped_paths:
            if path in self.failed_import_paths or self._is_in_claim_tree(path):
                yield f"{path.name} was skipped whole: raise Unavailable in its checks instead"
        for name, count in Counter(claim.id for claim in self.claims.values()).items():
            if count > 1:
                yield f"{count} modules declare the claim {name}"
        declared_ids = [claim.id for claim in self.claims.values()]
        declared_ids += [section.id for section in self.sections.values()]
        for section in self.sections.values():
            if declared_ids.count(section.id) > 1:
                yield f"another claim or section has the id of the section {section.id}"
        test_names = Counter((test.claim or test.section, test.id) for test in self.tests)
        for (claim, name), count in test_names.items():
            if count > 1:
                yield f"{count} tests of {claim or 'the suite'} are named {name}"
        checked_claim_ids = {test.claim for test in self.tests if test.kind == "check"}
        for declared in self.claims.values():
            if declared.id not in checked_claim_ids and not partial_reason:
                yield f"the claim {declared.id} has no checks"

    def _is_in_claim_tree(self, path: Path) -> bool:
        """Return whether `path` is under a claim module's directory, or contains such a module."""
        return any(path.is_relative_to(module.parent) for module in self.claims) or any(
            module.is_relative_to(path) for module in self.claims
        )

    def _resolve_paths(self, arguments: list[str] | None) -> list[Path]:
        working_directory = self.config.invocation_params.dir
        return [
            Path(os.path.normpath(working_directory / argument)) for argument in arguments or ()
        ]

    def _count_hooks(self) -> int:
        return sum(len(getattr(self.config.hook, name).get_hookimpls()) for name in _HOOK_NAMES)
