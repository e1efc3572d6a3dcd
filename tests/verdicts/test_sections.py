"""A section holds tables that belong to no claim. They are shown and gated, and judge nothing."""

from tokclaims.verdicts.diff import format_diff

MODULE = "claims/test_kettles.py"
SECTION_SOURCE = """
    SECTION = Section("kettles", "Our kettles", explanation="Both are old.")

    @reported
    def test_volumes(evidence):
        evidence.table("volumes", "Volumes", [{"kettle": "tin", "litres": 1.5}])
"""


def test_a_section_is_rendered_and_gated_and_has_no_verdict(suite_in_each_mode):
    suite = suite_in_each_mode
    suite.write_module(MODULE, SECTION_SOURCE)
    assert suite.run_pytest("--accept").ret == 0
    accepted = suite.read_report()
    assert [claim["id"] for claim in accepted["claims"]] == ["boiling", "freezing"]
    files = suite.read_report_files()
    assert files["default/tables/kettles-volumes.csv"] == b"kettle,litres\ntin,1.5\n"
    assert b"## Our kettles\n\nBoth are old." in files["default/README.md"]

    suite.options.clear()
    suite.replace_text(MODULE, "1.5", "1.7")
    result = suite.run_pytest()
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*kettles: table volumes: row 1 (tin): litres drifted*"])
    assert "kettles: table volumes" in format_diff(accepted, suite.read_report())

    suite.replace_text(MODULE, '{"kettle": "tin", "litres": 1.7}', "")
    suite.run_pytest().stdout.fnmatch_lines(["*kettles: the section is gone"])
    assert "sections" not in suite.read_report()


def test_a_section_cannot_take_a_claims_id(suite):
    suite.write_module(MODULE, SECTION_SOURCE.replace('"kettles"', '"boiling"'))
    result = suite.run_pytest()
    assert result.ret == 3
    result.stdout.fnmatch_lines(["another claim or section has the id of the section boiling"])
