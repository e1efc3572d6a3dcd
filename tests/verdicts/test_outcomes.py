"""The outcome of each way in which a test can end."""

from xml.etree import ElementTree

import pytest

from tokclaims.verdicts import read_report

DROP_CHECK_HOOK = "def pytest_runtest_protocol(item): return item.name == 'test_point[101]' or None"
INVALID_TESTS = """
    rule = expect(AtMost("1"))

    @pytest.fixture
    def leaky():
        yield
        raise OSError("leak")

    @pytest.fixture
    def late():
        yield
        untested("late")

    @rule
    def test_empty(check): pass
    @rule
    @pytest.mark.parametrize("nothing", [])
    def test_no_parameters(check, nothing): check(0)
    @rule
    @pytest.mark.xfail
    def test_xfail_that_misses(check): check(2)
    @rule
    @pytest.mark.xfail(strict=True)
    def test_xfail_that_holds(check): check(0)
    @rule
    def test_xfail_called(check): pytest.xfail("no")
    @rule
    def test_bare_skip(check): pytest.skip("no")
    @rule
    @pytest.mark.skip
    def test_skip_mark(check): check(0)
    @rule
    def test_teardown(check, leaky): check(0)
    @rule
    def test_untested_in_teardown(check, late): check(0)
    @rule
    def test_subtests(check, subtests):
        with subtests.test(): pytest.skip("no")
    @rule
    def test_nan(check): check(float("nan"))
    @rule
    def test_infinity(check): check(float("-inf"))
    @rule
    def test_no_observations(check): check([])
    @rule
    def test_twice(check): check(0); check(0)
    @rule
    def test_stray_assert(check): check(0); assert False, 'stray'
    @rule
    def test_untested_after_a_miss(check): check(2); untested("never mind")
    @rule
    def test_no_reason(check): untested("")
    def test_no_rule(check): check(0)
    @expect(lambda absent: AtMost(absent))
    def test_unknown_parameter(check): check(0)
    @expect(Within(percent="1"))
    def test_no_printed_value(check): untested("even so")
    @reported
    def test_side_evidence_crashes(): 1 / 0
    @reported
    def test_table_with_nan(evidence): evidence.table("t", "T", [{"x": float("nan")}])
    @pytest.mark.snapshots
    def test_no_snapshot(): pass
"""


def test_run_with_a_miss_prints_verdicts_and_exits_0(suite):
    result = suite.run_pytest("--junitxml=junit.xml")

    assert result.ret == 0
    result.stdout.fnmatch_lines(
        [
            "Water does it. Partly confirmed: 3 of 4 tested checks held; 75% needed to partly*",
            "One kettle. Absent: a mountain.",
            "claims/test_boiling.py:7: point?103?: measured 100.5 C, expected within 1% of 103 C "
            "(101.97 C to 104.03 C); at sea level",
            "*= verdicts: default =*",
            "boiling   Partly confirmed Water does it",
            "freezing  Confirmed        Water does it",
            "*no baseline yet*",
        ]
    )
    result.stdout.no_fnmatch_line("*FAILURES*")
    junit = ElementTree.parse(suite.root / "junit.xml")
    assert len(junit.findall(".//testcase")) == 6
    (failure,) = junit.findall(".//failure")
    (skip,) = junit.findall(".//skipped")
    assert "measured 100.5 C" in failure.get("message")
    assert skip.get("message") == "needs a mountain: climb one"


def test_invalid_tests_are_errors(suite):
    suite.write_claim("mistakes", INVALID_TESTS)
    result = suite.run_pytest("--junitxml=junit.xml", "--tb=no")

    assert result.ret == 3
    result.stdout.fnmatch_lines(["freezing  Confirmed*", "mistakes  Broken*", "*run broke*"])
    assert suite.read_report_files() == {}
    cases = ElementTree.parse(suite.root / "junit.xml").findall(".//testcase")
    cases = [case for case in cases if case.get("classname") == "claims.test_mistakes"]
    failed = {case.get("name") for case in cases if case.findall("error") + case.findall("failure")}
    assert len(failed) == INVALID_TESTS.count("def test_")
    result.stdout.fnmatch_lines(["mistakes  Broken           Water does it"])


#: The source of each kind of invalid module, and the pattern of its error message.
INVALID_MODULES = {
    "skipped": ("pytest.importorskip('absent_library')", "*test_skipped.py was skipped whole*"),
    "unimportable": ("import absent_library", "*test_unimportable.py could not be collected"),
    "no_checks": ("CLAIM = Claim('odd', 'Nothing is checked')", "the claim odd has no checks"),
    "same_id": ("CLAIM = Claim('boiling', 'Again')", "2 modules declare the claim boiling"),
    "no_claim": ("@expect(Above('0'))\ndef test_x(check): check(1)", "*module has no CLAIM*"),
}


@pytest.mark.parametrize("name", INVALID_MODULES)
def test_invalid_module_breaks_the_run(suite, name):
    source, expected = INVALID_MODULES[name]
    suite.write_module(f"claims/test_{name}.py", source)
    result = suite.run_pytest()
    assert result.ret == 3
    result.stdout.fnmatch_lines([expected])
    assert suite.read_report_files() == {}


@pytest.mark.parametrize("line", ["import absent", "pytest.importorskip('absent')"])
def test_run_is_broken_even_when_no_claim_can_be_imported(suite_in_each_mode, line):
    for name in ("boiling", "freezing"):
        suite_in_each_mode.replace_text(f"claims/test_{name}.py", "import os", line)
    assert suite_in_each_mode.run_pytest("--accept").ret == 3


def test_suite_can_add_a_rule_whose_fields_are_gated(suite):
    body = """
        from dataclasses import dataclass

        @dataclass(frozen=True)
        class MultipleOf(Rule):
            step: int
            def holds(self, measured): return measured.value % self.step == 0
            def __str__(self): return "a round number"

        @expect(MultipleOf(10))
        def test_round(check): check(100)
    """
    suite.write_claim("round", body)
    assert suite.run_pytest("--accept").ret == 0
    assert suite.read_claim_entry("round")["verdict"] == "Confirmed"
    suite.replace_text("claims/test_round.py", "MultipleOf(10)", "MultipleOf(5)")
    assert suite.run_pytest().ret == 1


NUMPY_VALUES = """
    import enum
    import numpy as np

    @expect(Within(points="0.1").of("1.0"))
    def test_decimal(check, evidence):
        row = {"n": np.int64(2**60 + 1), "yes": np.True_, "no": None, "s": np.str_("é\\udc80")}
        evidence.table("kinds", "Kinds", [row | {"e": enum.StrEnum("E", "on").on}])
        check(np.float32(1.1))

    @expect(IntervalAbove("0"))
    def test_interval(check):
        check(Interval(*np.array([2.0, 1.0, 3.5])))
"""


def test_numpy_scalars_and_enums_reach_the_report(suite):
    suite.write_claim("numbers", NUMPY_VALUES)
    assert suite.run_pytest("--accept").ret == suite.run_pytest().ret == 0
    claim = read_report(suite.study_directory / "verdicts.json")["claims"][-1]
    assert claim["verdict"] == "Confirmed"
    assert [(check["measured"], check["interval"]) for check in claim["checks"]] == [
        (1.1, None),
        (2, [1, 3.5]),
    ]
    row = {"n": 2**60 + 1, "yes": True, "no": None, "s": "é?", "e": "on"}
    assert claim["tables"][0]["rows"] == [row]


SHARED_FIXTURE = """
    @pytest.fixture(scope="session")
    def data():
        raise {}

    @pytest.mark.parametrize("n", range(4))
    @expect(Above("0"))
    def test_value(evidence, data, check, n):
        check(1)

    @reported
    def test_side(data):
        raise AssertionError("never reached")
"""


def test_absent_evidence_in_a_session_fixture_leaves_checks_untested(suite):
    suite.write_claim(
        "steam", SHARED_FIXTURE.format("Unavailable(needs='a boiler', remedy='buy one')")
    )
    assert suite.run_pytest().ret == 0
    claim = suite.read_claim_entry("steam")
    assert claim["verdict"] == "Could not test"
    assert claim["missing"] == [{"what": "a boiler", "remedy": "buy one"}]
    assert not {"rests_on", "absent"} & claim.keys()
    assert [check["id"] for check in claim["checks"]] == [f"value[{n}]" for n in range(4)]


def test_bad_input_is_printed_once_without_a_traceback(suite):
    suite.write_claim(
        "steam", SHARED_FIXTURE.format("InputError('boiler.csv, line 3: add a comma')")
    )
    result = suite.run_pytest()
    assert result.ret == 3
    assert result.stdout.str().count("boiler.csv, line 3: add a comma") == 1
    assert "InputError" not in result.stdout.str()


@pytest.mark.parametrize("options", [["-n2"], ["-n2", "--max-worker-restart=0"], ["-n1"]], ids=str)
def test_dead_worker_breaks_the_run(suite, options):
    suite.write_claim("crash", "@expect(Above('0'))\ndef test_x(check): check(1); os._exit(0)")
    result = suite.run_pytest(*options)
    assert result.ret == 3
    result.stdout.fnmatch_lines(["crash  *Broken*", "the worker gw? died"])
    assert suite.read_report_files() == {}


def test_check_that_never_reports_breaks_the_run(suite):
    suite.write_module("conftest.py", DROP_CHECK_HOOK)
    result = suite.run_pytest()
    assert result.ret == 3
    result.stdout.fnmatch_lines(["the run ended without a result", "boiling   Broken*"])


def test_report_that_xdist_cannot_send_breaks_the_run(suite):
    hook = "def pytest_runtest_call(item): item.user_properties.append(('odd', object()))"
    suite.write_module("conftest.py", hook)
    assert suite.run_pytest("-n1").ret == 3
    assert suite.read_report_files() == {}


def test_zero_dimensional_arrays_and_booleans_are_measurements(suite):
    body = """
        import numpy as np

        @expect(Within(points="0.1").of("1.0"))
        def test_array(check): check(np.array(1.1, np.float32))

        @pytest.mark.parametrize("truth", [True, np.False_], ids=str)
        @expect(Equals("1"))
        def test_truth(check, truth): check(truth)
    """
    suite.write_claim("boxed", body)
    assert suite.run_pytest().ret == 0
    actual = [
        (check["measured"], check["outcome"]) for check in suite.read_claim_entry("boxed")["checks"]
    ]
    assert actual == [(1.1, "held"), (1, "held"), (0, "missed")]


def test_boolean_is_rejected_by_a_rule_that_holds_for_false(suite):
    suite.write_claim("backwards", "@expect(AtMost('0.3'))\ndef test_x(check): check(0.9 < 0.3)")
    result = suite.run_pytest()
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*check() was given False, but its rule is*"])
