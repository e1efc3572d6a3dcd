"""Other platforms, mocked on this one."""

import runpy
import sys
import tomllib
from concurrent import futures
from unittest import mock

import pytest
import yaml
from click.testing import CliRunner
from packaging.specifiers import SpecifierSet

from tokclaims.cli import main
from tokclaims.engine.pools import LocalPool
from tokclaims.suite import SUITE_DIRECTORY

SUPPORTED = runpy.run_path(str(SUITE_DIRECTORY / ".ci/supported.py"))


@pytest.mark.parametrize(
    ("python", "system", "machine", "version", "refusal"),
    [
        ("3.15.0", "Linux", "x86_64", "2.28", None),
        ("3.15.2", "Linux", "aarch64", "2.41", None),
        ("3.15.1", "Darwin", "arm64", "26.0.1", None),
        ("3.14.8", "Linux", "x86_64", "2.35", "this is CPython 3.14.8"),
        ("3.16.0", "Linux", "x86_64", "2.35", "make PYTHON=python3.15"),
        ("3.15.0", "Linux", "x86_64", "2.17", "glibc 2.28"),
        ("3.15.0", "Linux", "x86_64", "", "glibc 2.28"),
        ("3.15.0", "Darwin", "x86_64", "15.1", "Apple silicon"),
        ("3.15.0", "Darwin", "arm64", "13.6", "macOS 14"),
        ("3.15.0", "Windows", "AMD64", "", "use WSL"),
    ],
)
def test_make_refuses_a_machine_without_wheels(python, system, machine, version, refusal):
    with mock.patch.multiple(
        "platform",
        python_version=lambda: python,
        system=lambda: system,
        machine=lambda: machine,
        platform=lambda: system,
        mac_ver=lambda: (version,),
        libc_ver=lambda: ("glibc" if version else "", version),
    ):
        if refusal:
            with pytest.raises(SystemExit, match=refusal):
                SUPPORTED["main"]()
        else:
            assert SUPPORTED["main"]() is None


def test_the_package_make_and_the_workflow_have_the_same_python():
    project = tomllib.loads((SUITE_DIRECTORY / "pyproject.toml").read_text())["project"]
    version = (SUITE_DIRECTORY / ".python-version").read_text().strip()
    allowed = list(SpecifierSet(project["requires-python"]).filter(f"3.{n}" for n in range(30)))
    assert allowed == [SUPPORTED["PYTHON"]] == [version]
    workflow = yaml.safe_load((SUITE_DIRECTORY / ".github/workflows/claims.yml").read_text())
    for job in workflow["jobs"].values():
        assert job["steps"][1]["with"]["python-version-file"] == ".python-version"


def test_on_windows_run_keeps_its_exit_status(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # a failed run marks the reports in its working directory as stale
    monkeypatch.setattr("tokclaims.cli.sys", mock.Mock(wraps=sys, platform="win32"))
    monkeypatch.setattr("tokclaims.cli.sys.executable", sys.executable)
    monkeypatch.setattr("os.execve", lambda *_: pytest.fail("lost the status"))
    assert CliRunner().invoke(main, ["run", "--profile=absent"]).exit_code == 4


def test_on_windows_the_pool_keeps_to_its_limit(monkeypatch):
    monkeypatch.setenv("TOKCLAIMS_THREADS", "128")
    monkeypatch.setattr("tokclaims.engine.pools.sys", mock.Mock(platform="win32"))
    with mock.patch.object(futures, "ProcessPoolExecutor") as pool, LocalPool():
        assert pool.call_args.args[0] == 61
