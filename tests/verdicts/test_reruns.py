"""Plugins such as pytest-rerunfailures run a failed test again, and a miss is a failed test."""

import pytest

RERUN_PLUGIN = """
    from _pytest.runner import runtestprotocol

    def pytest_runtest_protocol(item, nextitem):
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        if any(report.failed for report in reports):
            reports = runtestprotocol(item, log=False, nextitem=nextitem)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        return True

    def pytest_claims_render():
        return {}
"""
ATTEMPTS = """
    DIVISORS = {divisors}

    @expect(AtMost("1"))
    def test_ratio(check, evidence):
        divisor = DIVISORS.pop(0)
        evidence.table("attempts", "Attempts", [{{"divisor": divisor}}])
        check(2 / divisor)
"""


@pytest.mark.parametrize(
    ("divisors", "expected_outcome", "expected_divisor"),
    [([1, 1], "missed", 1), ([1, 4], "missed", 1), ([0, 4], "held", 4)],
)
def test_rerun_keeps_the_first_result_that_is_no_error(
    suite, divisors, expected_outcome, expected_divisor
):
    suite.write_module("conftest.py", RERUN_PLUGIN)
    suite.write_claim("ratio", ATTEMPTS.format(divisors=divisors))
    assert suite.run_pytest().ret == 0
    claim = suite.read_claim_entry("ratio")
    assert claim["checks"][0]["outcome"] == expected_outcome
    assert claim["tables"][0]["rows"] == [{"divisor": expected_divisor}]
