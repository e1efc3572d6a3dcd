"""The pytest plugin: options, fixtures and wiring. It does nothing unless a claim is collected.

PYTEST_DONT_REWRITE: it has no asserts, and pytest would warn when it is already imported.
"""

import inspect
from collections.abc import Generator
from pathlib import Path

import pytest
from syrupy.assertion import SnapshotAssertion

from tokclaims.argv import classify_arguments
from tokclaims.errors import InputError
from tokclaims.formatting import escape_control_characters
from tokclaims.verdicts import hookspecs, outcomes, snapshots
from tokclaims.verdicts.claims import Claim, Section, Study
from tokclaims.verdicts.collection import ClaimCollector, is_claim_directory_targeted
from tokclaims.verdicts.declarations import DECLARATION_KEY, RULE_KEY
from tokclaims.verdicts.evidence import Check, Evidence
from tokclaims.verdicts.options import OPTIONS, add_options, get_reports_directory, is_plugin_option
from tokclaims.verdicts.run import RunController
from tokclaims.verdicts.staleness import mark_all_studies_stale

pytest_plugins = ["tokclaims.report.default_page"]

_STUDY_DIRECTORY_KEY = pytest.StashKey[Path]()
_HAS_FIXTURES_KEY = pytest.StashKey[bool]()


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    # A conftest.py that loads the plugin does so too late for `pytest_load_initial_conftests`.
    if any(name.endswith("conftest.py") for name, _ in pluginmanager.list_name_plugin()):
        add_options(parser, OPTIONS)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    requested_flags = [argument.option for argument in classify_arguments(args)]
    try:
        yield
    except Exception:
        # pytest stops without parsing the options, so --reports is parsed here.
        add_options(parser, requested_flags)
        options = parser.parse_known_args(args, early_config.option)
        _mark_stale_if_claims_targeted(early_config, options.file_or_dir)
        raise
    add_options(parser, OPTIONS if early_config.known_args_namespace.help else requested_flags)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "snapshots: compares text with snapshot_lines; not a check")


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    try:
        study = config.hook.pytest_claims_study(config=config) or Study("default")
    except Exception as error:
        _mark_stale_if_claims_targeted(config, config.args)
        if isinstance(error, InputError):
            raise pytest.UsageError(str(error)) from None
        raise
    reports_directory = get_reports_directory(config)
    # Fail now, and not when the report is written, which may be hours later.
    blocking_file = next(
        (path for path in (reports_directory, *reports_directory.parents) if path.is_file()), None
    )
    if blocking_file and is_plugin_option(config, "--reports"):
        raise pytest.UsageError(
            escape_control_characters(f"--reports: {blocking_file} is a file; pass a directory")
        )
    config.stash[_STUDY_DIRECTORY_KEY] = study_directory = reports_directory / study.name
    config.pluginmanager.register(ClaimCollector(config, study_directory), "claims-collection")
    config.pluginmanager.register(outcomes, "claims-outcomes")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(RunController(config, study_directory), "claims-run")


def _mark_stale_if_claims_targeted(config: pytest.Config, targets: list[str]) -> None:
    """Handle a run that fails before it knows its study."""
    if is_claim_directory_targeted(config.invocation_params.dir, targets):
        mark_all_studies_stale(get_reports_directory(config))


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, obj: object) -> None:
    """Register `check` and `evidence` for each module, since other plugins use those names too."""
    module = collector.getparent(pytest.Module)
    if module is None or _HAS_FIXTURES_KEY in module.stash:
        return
    takes_snapshot = inspect.isfunction(obj) and "snapshot_lines" in obj.__code__.co_varnames
    is_claim = isinstance(vars(module.obj).get("CLAIM"), Claim)
    is_section = isinstance(vars(module.obj).get("SECTION"), Section)
    if takes_snapshot or is_claim or is_section:
        module.stash[_HAS_FIXTURES_KEY] = True
        for fixture in (check, evidence):
            pytest.register_fixture(name=fixture.__name__, func=fixture, node=module)


def check(request: pytest.FixtureRequest) -> Check:
    """Call once with the measurement, to judge it by the test's @expect rule."""
    if RULE_KEY not in request.node.stash:
        raise InputError(f"{request.node.nodeid}: check needs a rule: add @expect(rule)")
    return request.node.stash.setdefault(outcomes.CHECK_KEY, Check(request.node.stash[RULE_KEY]))


def evidence(request: pytest.FixtureRequest) -> Evidence:
    """Records what the test's claim rests on, and tables of side evidence."""
    return request.node.stash.setdefault(outcomes.EVIDENCE_KEY, Evidence())


@pytest.fixture
def snapshot_lines(
    request: pytest.FixtureRequest, snapshot: SnapshotAssertion
) -> SnapshotAssertion:
    """Compare text with this test's file in the study's snapshots directory."""
    test = request.node.stash.get(DECLARATION_KEY, None)
    if test is None or test.kind != "snapshot":
        raise InputError(f"{request.node.nodeid}: snapshot_lines needs @pytest.mark.snapshots")
    study_directory = request.config.stash[_STUDY_DIRECTORY_KEY]
    # Even with no file to compare with, the test runs: the gate can compare its text's digest.
    request.node.stash[outcomes.HAS_SNAPSHOTS_KEY] = bool(
        snapshots.list_stored_snapshots(study_directory)
    )
    extension = snapshots.create_snapshot_extension(
        study_directory / snapshots.DIRECTORY_NAME / test.id
    )
    assertion = snapshot.with_defaults(extension_class=extension)
    assertion.update_new_snapshots_only = False  # only --snapshot-update writes a snapshot
    return request.node.stash.setdefault(outcomes.SNAPSHOT_KEY, assertion)
