"""The contents of a study's directory, after successful and failed runs."""

import errno
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tokclaims.errors import Unavailable
from tokclaims.verdicts import Evidence, Phrase, View, read_report
from tokclaims.verdicts.publish import publish_report

HOOKS = """
    def pytest_claims_study():
        return Study("kitchen")

    def pytest_claims_provenance(config):
        assert not hasattr(config, "workerinput")
        return Provenance({"kettle": "abc"}, {"thermometer": {"kind": "glass"}})

    def pytest_claims_render(report):
        tables = {f"tables/{claim['id']}.csv": b"" for claim in report["claims"]}
        return {"README.md": report.pop("study").encode(), **tables}

    def pytest_generate_tests(metafunc):
        if "litres" in metafunc.fixturenames:
            metafunc.parametrize("litres", ["2", "1", "3"])
"""

EVIDENCE = """
    @pytest.fixture
    def pot(evidence):
        evidence.rests_on("a pot")
        evidence.table("pots", "Pots", [{"metal": "iron"}])

    @expect(lambda litres: AtMost(litres))
    def test_volume(pot, litres, evidence, check):
        evidence.rests_on(f"litres: {litres}")
        if litres == "3":
            untested("the pot is too small")
        check(2)
        evidence.table("runs", "Runs", [{"litres": litres}])

    @reported
    def test_colour(evidence):
        evidence.rests_on("a glance")
        evidence.table("colour", "Colour", [{"clear": True}])
"""


@pytest.fixture
def hooked_suite(suite):
    suite.write_module("conftest.py", HOOKS)
    suite.write_claim("volume", EVIDENCE, ", order=1, earlier='Confirmed', source='Table 9'")
    suite.study_directory = suite.study_directory.with_name("kitchen")
    return suite


def test_report_holds_the_evidence_in_declaration_order(hooked_suite):
    assert hooked_suite.run_pytest().ret == 0
    report = read_report(hooked_suite.study_directory / "verdicts.json")

    assert (report["study"], report["digests"]) == ("kitchen", {"kettle": "abc"})
    assert report["provenance"] == {"thermometer": {"kind": "glass"}}
    assert [claim["id"] for claim in report["claims"]] == ["volume", "boiling", "freezing"]
    claim = report["claims"][0]
    assert (claim["verdict"], claim["earlier"]) == ("Not confirmed", "Confirmed")
    assert claim["boundary"] == "A pot; litres 2, 1. Absent: the pot is too small."
    assert [(check["id"], check["outcome"], check["rule"]) for check in claim["checks"]] == [
        ("volume[2]", "held", "at most 2"),
        ("volume[1]", "missed", "at most 1"),
        ("volume[3]", "untested", "at most 3"),
    ]
    assert {table["name"]: table["rows"] for table in claim["tables"]} == {
        "pots": [{"metal": "iron"}],
        "runs": [{"litres": "2"}, {"litres": "1"}],
        "colour": [{"clear": True}],
    }
    lines = (hooked_suite.study_directory / "verdicts.json").read_text().splitlines()
    assert json.loads(next(line for line in lines if "volume[3]" in line)) == claim["checks"][2]
    assert (hooked_suite.study_directory / "README.md").read_text() == "kitchen"


def test_bytes_do_not_depend_on_workers_order_or_acceptance(hooked_suite):
    hooked_suite.run_pytest("--accept")
    first = hooked_suite.read_report_files()
    for option in ("-n2", "--failed-first"):
        assert hooked_suite.run_pytest(option).ret == 0
        assert hooked_suite.read_report_files() == first
    assert not any(str(hooked_suite.root).encode() in data for data in first.values())


def test_only_tables_that_an_earlier_run_wrote_are_removed(hooked_suite):
    hooked_suite.run_pytest()
    (hooked_suite.study_directory / "tables" / "mine.csv").touch()
    before = set(hooked_suite.read_report_files())
    (hooked_suite.root / "claims" / "test_freezing.py").unlink()
    hooked_suite.replace_text("conftest.py", "README.md", "index.html")
    hooked_suite.run_pytest()
    assert set(hooked_suite.read_report_files()) ^ before == {
        "kitchen/tables/freezing.csv",
        "kitchen/index.html",
    }


@pytest.mark.parametrize(
    ("path", "old", "new", "status"),
    [
        ("claims/test_freezing.py", "-0.1", "1 / 0", 3),
        ("conftest.py", '"glass"', "float('nan')", 3),
        ("conftest.py", 'report.pop("study")', "report['absent']", 3),
        ("conftest.py", "README.md", "../README.md", 3),
        ("conftest.py", "README.md", "baseline.json", 3),
        ("conftest.py", "return Provenance(", "raise InputError(", 4),
        ("conftest.py", "return Provenance(", "raise KeyboardInterrupt(", 2),
        ("conftest.py", '"kitchen"', '"../kitchen"', 4),
    ],
)
def test_run_that_fails_leaves_the_last_report_and_baseline(hooked_suite, path, old, new, status):
    hooked_suite.run_pytest("--accept")
    before = hooked_suite.read_report_files()
    hooked_suite.replace_text("claims/test_boiling.py", "100.5", "7")
    hooked_suite.replace_text(path, old, new)
    assert hooked_suite.run_pytest("--accept").ret == status
    assert hooked_suite.read_report_files() == before


@pytest.mark.parametrize("successful_write_count", range(6))
def test_full_disk_leaves_every_file_as_it_was(hooked_suite, monkeypatch, successful_write_count):
    hooked_suite.run_pytest("--accept")
    before = hooked_suite.read_report_files()
    hooked_suite.replace_text("claims/test_boiling.py", "100.5", "7")
    hooked_suite.replace_text("conftest.py", 'b""', 'b"new"')
    write = Path.write_bytes
    writes = iter(range(successful_write_count, -1, -1))

    def write_until_disk_is_full(path, data):
        if next(writes):
            return write(path, data)
        write(path, data[:1])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", write_until_disk_is_full)
    result = hooked_suite.run_pytest("--accept")
    assert result.ret == 3
    result.stdout.fnmatch_lines(["Could not write to reports?kitchen: No space left*--reports*"])
    assert hooked_suite.read_report_files() == before


def test_kill_during_write_keeps_files_and_next_run_removes_partial_ones(hooked_suite):
    hooked_suite.run_pytest("--accept")
    before = hooked_suite.read_report_files()
    kill = "os.fsync = lambda _: os.kill(os.getpid(), 9)"
    script = f"import os, pytest; {kill}; pytest.main(['claims', '--accept'])"
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert hooked_suite.read_report_files().items() > before.items()
    assert hooked_suite.run_pytest().ret == 0
    assert hooked_suite.read_report_files() == before


def test_concurrent_writes_leave_one_consistent_report(suite):
    suite.run_pytest()
    report = suite.read_report()

    def publish_run(run_index):
        publish_report(
            suite.study_directory,
            report,
            {f"tables/{run_index}.csv": b"", "README.md": b"%d" % run_index},
            {},
        )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(publish_run, range(8)))
    last = f"tables/{(suite.study_directory / 'README.md').read_text()}.csv"
    assert suite.read_report()["files"] == ["README.md", last]
    expected_names = "README.md", last, "verdicts.json", "index.html"
    assert set(suite.read_report_files()) == {f"default/{name}" for name in expected_names}


def test_reports_option_sets_the_output_directory(suite):
    assert suite.run_pytest("--reports=été 1").ret == 0
    assert (suite.root / "été 1" / "default" / "verdicts.json").exists()
    assert suite.read_report_files() == {}


def test_reports_path_under_a_file_is_a_usage_error(suite):
    result = suite.run_pytest("--reports=tox.ini/out")
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*tox.ini is a file; pass a directory"])


def test_hooks_that_a_controller_would_not_load_are_refused(suite_in_each_mode):
    suite_in_each_mode.write_module("claims/conftest.py", HOOKS)
    result = suite_in_each_mode.run_pytest(target=None)
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*name its directory on the command line*"])


def test_phrases_frames_and_omitted_rows_reach_the_report_as_data(suite):
    body = """
        import pandas as pd

        @expect(Above("0"))
        def test_pots(evidence, check):
            evidence.rests_on("water: {volume:MB} from {tap}", volume=2e6, tap="a: {b}")
            with evidence.omitting("clay"):
                untested(needs="a kiln", remedy="build one")
            evidence.table("pots", "Pots", pd.DataFrame({"metal": ["iron", None], "n": [1, 2]}))
            check(1, Phrase("{n:,} pots", n=1000))

        @expect(Above("0"))
        def test_lid(check):
            untested(needs="a lid", remedy="run to the shop")
    """
    suite.write_claim("pots", body)
    assert suite.run_pytest().ret == 0
    claim = suite.read_claim_entry("pots")
    assert claim["boundary"] == "Water 2 MB from a: {b}. Absent: a lid."
    assert claim["basis"] == [{"volume": 2e6, "tap": "a: {b}"}]
    assert claim["missing"] == [{"what": "a lid", "remedy": "run to the shop"}]
    assert [claim["checks"][0][key] for key in ("detail", "fields")] == ["1,000 pots", {"n": 1000}]
    (table,) = claim["tables"]
    assert table["rows"] == [{"metal": "iron", "n": 1}, {"metal": None, "n": 2}]
    assert table["omitted"] == [{"rows": "clay", "missing": "a kiln"}]


def test_view_of_an_unknown_column_is_an_error():
    with pytest.raises(ValueError, match="no column 'metl'"):
        Evidence().table("pots", "Pots", [{"metal": "iron"}], view=View(hide=["metl"]))


@pytest.mark.parametrize(
    ("error", "message", "missing", "remedy"),
    [
        (Unavailable(needs="X", remedy="climb Y"), "needs X: climb Y", "X", "climb Y"),
        (Unavailable("no X", remedy="run Y"), "no X: run Y", "no X", "run Y"),
        (Unavailable("needs X: run Y"), "needs X: run Y", "needs X: run Y", ""),
    ],
)
def test_unavailable_takes_its_fields_from_its_arguments(error, message, missing, remedy):
    assert (str(error), error.missing, error.remedy) == (message, missing, remedy)


def test_field_value_is_never_split_into_a_label():
    evidence = Evidence()
    evidence.rests_on(Phrase("{title}, in part: {size:MB}", title="War: a history", size=2e6))
    fields = {"title": "War: a history", "size": 2e6}
    expected = {"label": "War: a history, in part", "value": "2 MB", "fields": fields}
    assert evidence.basis == [expected]
