"""What users stored still opens. The files in `stored/` are never edited."""

import csv
import gzip
import io
import json
from pathlib import Path

import pytest

from fixtures.study import PROFILE_DIRECTORY, pytest_claims_render
from tokclaims.api.loading import load_tokenisers
from tokclaims.report.render import render_report
from tokclaims.study.arguments import Options
from tokclaims.study.study_run import StudyRun
from tokclaims.verdicts import read_report
from tokclaims.verdicts.gate import run_gate

STORED = Path(__file__).with_name("stored")


def test_a_report_gates_against_its_baseline_and_renders():
    assert run_gate(STORED / "verdicts.json", None, ["search-dominates=not-confirmed"])[0] == 0
    assert b"pruning-schedule" in render_report(read_report(STORED / "verdicts.json"))["index.html"]


def test_a_whole_format_1_study_gives_all_of_its_tables(tmp_path):
    stored = gzip.decompress((STORED / "standard.json.gz").read_bytes())
    (tmp_path / "verdicts.json").write_bytes(stored)
    files = pytest_claims_render(read_report(tmp_path / "verdicts.json"))
    tables = {
        f"tables/{claim['id']}-{table['name']}.csv": table["rows"]
        for claim in json.loads(stored)["claims"]
        for table in [{"name": "checks", "rows": claim["checks"]}, *claim["tables"]]
        if table["rows"]
    }
    assert len(tables) > 40
    for path, stored_rows in tables.items():
        assert f"({path})" in files["README.md"].decode()
        rendered_rows = csv.DictReader(io.StringIO(files[path].decode("utf-8-sig")))
        for old, new in zip(stored_rows, rendered_rows, strict=True):
            if path.endswith("-checks.csv"):
                old = {key: old[key] for key in ("id", "outcome", "measured", "expected")}
            expected = {key: "" if value is None else str(value) for key, value in old.items()}
            assert all(new[key] in (cell, f"'{cell}") for key, cell in expected.items()), path


def test_a_format_2_baseline_gates_its_reports_values(tmp_path):
    report, baseline = (STORED / "format-2" / name for name in ("verdicts.json", "baseline.json"))
    assert run_gate(report, None, [])[0] == 0
    assert b"lemmas" in render_report(read_report(report))["index.html"]
    edited_report = read_report(report)
    edited_report["claims"][0]["checks"][0]["measured"] -= 0.1
    (tmp_path / "verdicts.json").write_text(json.dumps(edited_report))
    assert "the value drifted" in run_gate(tmp_path / "verdicts.json", baseline, [])[1]


def test_a_format_3_baseline_gates_its_reports_side_tables(tmp_path):
    report, baseline = (STORED / "format-3" / name for name in ("verdicts.json", "baseline.json"))
    assert run_gate(report, None, []) == (0, f"Same as the baseline, {baseline}.")
    modified = read_report(report)
    assert b"loss-curves" in render_report(modified)["index.html"]
    row = modified["claims"][0]["tables"][0]["rows"][0]
    for offset, expected_status in ((0.001, 0), (0.1, 1)):
        row["bits_per_byte"] += offset
        (tmp_path / "verdicts.json").write_text(json.dumps(modified))
        assert run_gate(tmp_path / "verdicts.json", baseline, [])[0] == expected_status


def test_a_report_with_a_section_gates_and_renders_its_tables(tmp_path):
    report, baseline = (STORED / "sections" / name for name in ("verdicts.json", "baseline.json"))
    assert run_gate(report, None, [])[0] == 0
    modified = read_report(report)
    assert b"mine" in render_report(modified)["tables/user-tokenisers-differences.csv"]
    modified["sections"][0]["tables"][0]["rows"][0]["tokens"] *= 2
    (tmp_path / "verdicts.json").write_text(json.dumps(modified))
    assert "tokens drifted" in run_gate(tmp_path / "verdicts.json", baseline, [])[1]


def test_a_profile_keeps_the_digest_that_its_baseline_holds():
    study = StudyRun(Options(str(STORED / "profile.toml")), PROFILE_DIRECTORY)
    assert study.profile.digest == read_report(STORED / "verdicts.json")["digests"]["profile"]


@pytest.mark.parametrize("method", ["bpe", "unigramlm", "unigramlm-marked"])
def test_a_tokeniser_segments_as_it_did(method):
    ((file, _, _),) = load_tokenisers([STORED / f"{method}.json"], fetch=False)
    assert file.tokenise_text(" zebra!") == ["Ġzebra", "!"]
