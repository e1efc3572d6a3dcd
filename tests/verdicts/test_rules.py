from dataclasses import FrozenInstanceError
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokclaims.verdicts import (
    Above,
    AsPrinted,
    AtLeast,
    AtMost,
    Below,
    Check,
    Claim,
    Consistent,
    Equals,
    Interval,
    IntervalAbove,
    Within,
    printed_range,
)
from tokclaims.verdicts.claims import compute_verdict

seeded = settings(derandomize=True, database=None, deadline=None)
values = st.decimals("-1e6", "1e6", places=3)
margins = st.decimals("0", "50", places=2)
outcomes = st.lists(st.sampled_from(["held", "missed", "untested"]), min_size=1, max_size=30)
percents = st.integers(1, 100)
EPSILON = Decimal("1e-9")


def run_check(rule, measured):
    check = Check(rule)
    check(measured)
    return check.finding


def is_held(rule, measured):
    return run_check(rule, measured)["outcome"] == "held"


@pytest.mark.parametrize(
    ("rule", "at_limit", "past_limit"),
    [
        (Within(percent="1").of("3.844"), 3.88244, 3.88245),
        (Within(percent="10").of("-2"), -2.2, -2.2001),
        (Within(points="0.1").of("1.0"), 1.1, 1.1000001),
        (Within(points="0.1").of("1.0"), np.float32(1.1), np.float32(1.100001)),
        (AsPrinted().of("6.259e8"), 625_950_000, np.int64(625_950_001)),
        (AsPrinted().of("4.50"), 4.495, 4.4949),
        (AtMost("0.3"), Fraction(3, 10), 0.30001),
        (AtLeast("97"), 97, 96.999),
        (Above("0"), 1e-300, 0),
        (Below("0"), -1e-300, -0.0),
        (Equals("0"), 0.0, 1e-300),
        (Equals("9007199254740993"), 2**53 + 1, 2**53),
        (AtMost("1"), Interval(1, 0, 2), Interval(1.1, 0, 2)),
        (IntervalAbove("0"), Interval(1, 1e-9, 2), Interval(1, 0, 2)),
        (Consistent().of("3.84"), Interval(3.9, 3.845, 4), Interval(3.9, 3.8451, 4)),
        (Consistent().of("3.84"), Interval(3, 2, 3.835), Interval(3, 2, 3.8349)),
        (Consistent().of("3.84"), Interval(5, 0, 10), 5),
    ],
    ids=str,
)
def test_each_rule_holds_at_its_limit_and_misses_past_it(rule, at_limit, past_limit):
    assert is_held(rule, at_limit)
    assert not is_held(rule, past_limit)


@pytest.mark.parametrize(
    ("interval", "expected_text"),
    [
        (Interval(-2, -3, -1), "contradicts the claim"),
        (Interval(-2, -3, 0), "includes zero"),
        (Interval(1, -1, 3), "includes zero"),
    ],
)
def test_missed_interval_is_explained(interval, expected_text):
    assert expected_text in run_check(IntervalAbove("0"), interval)["reason"]


@pytest.mark.parametrize(
    ("rule", "expected_text", "expected", "accepted"),
    [
        (Within(points="2", unit="%").of("9.9"), "within 2 points of 9.9%", "9.9", "7.9% to 11.9%"),
        (AsPrinted().of("6.3e4"), "6.3e4 as printed", "6.3e4", "62,500 to 63,500"),
        (AtLeast("7", printed="8.0", unit="bits"), "at least 7 bits", "8.0", "at least 7 bits"),
    ],
)
def test_rules_describe_themselves(rule, expected_text, expected, accepted):
    assert (str(rule), rule.expected, rule.accepted) == (expected_text, expected, accepted)


@pytest.mark.parametrize(
    "measured",
    [
        float("nan"),
        np.float64("inf"),
        Decimal("NaN"),
        Interval(1, float("-inf"), 2),
        Interval(1, 2, 0),
        np.array([]),
        None,
        True,
        np.True_,
        "1",
    ],
    ids=repr,
)
def test_only_finite_numbers_are_measurements(measured):
    with pytest.raises((TypeError, ValueError)):
        run_check(AtMost("5"), measured)


@pytest.mark.parametrize(
    ("declare", "expected_text"),
    [
        (lambda: Within(), "either"),
        (lambda: Within(percent="1", points="1"), "either"),
        (lambda: Within(percent="-1"), "negative"),
        (lambda: Within(percent=1), "in a string"),
        (lambda: AsPrinted().of(3.80), "in a string"),
        (lambda: AtMost("nan"), "in a string"),
        (lambda: AtMost("1", printed="1%"), "in a string"),
        (lambda: str(AsPrinted()), "add .of"),
        (lambda: run_check(IntervalAbove("0"), 1), "judges an Interval"),
        (lambda: Claim("a b", "Spaces"), "letters, digits"),
        (lambda: Claim("a", "A percentage", partly_from=75), "at most 1"),
    ],
)
def test_invalid_declarations_are_rejected(declare, expected_text):
    with pytest.raises((TypeError, ValueError), match=expected_text):
        declare()


def test_rules_are_frozen():
    with pytest.raises(FrozenInstanceError):
        AtMost("1").bound = "2"


@seeded
@given(values, margins, st.booleans(), st.sampled_from([-1, 1]))
def test_tolerance_includes_its_ends_and_nothing_further(value, margin, relative, sign):
    rule = Within(**{"percent" if relative else "points": str(margin)}).of(str(value))
    limit = value + sign * (abs(value) * margin / 100 if relative else margin)
    assert is_held(rule, float(limit))
    assert not is_held(rule, limit + sign * EPSILON)


@seeded
@given(st.floats(-1e12, 1e12), st.sampled_from([".0f", ".3f", ".3e"]))
def test_number_agrees_with_its_own_rounding(number, format_spec):
    printed = format(Decimal(str(number)), format_spec)
    low, high = printed_range(printed)
    assert is_held(AsPrinted().of(printed), number)
    assert (low + high) / 2 == Decimal(printed)
    assert not is_held(AsPrinted().of(printed), high + (high - low) / 100)


@seeded
@given(values, st.sampled_from([-EPSILON, 0, EPSILON]))
def test_bound_rules_partition_the_real_numbers(bound, offset):
    actual = [is_held(rule(str(bound)), bound + offset) for rule in (Below, Equals, Above)]
    assert actual == [offset < 0, offset == 0, offset > 0]
    assert is_held(AtMost(str(bound)), bound + offset) is not actual[2]
    assert is_held(AtLeast(str(bound)), bound + offset) is not actual[0]


@seeded
@given(outcomes, percents)
def test_verdicts_follow_the_table_in_exact_arithmetic(check_outcomes, percent):
    held, missed = check_outcomes.count("held"), check_outcomes.count("missed")
    table = {
        "Could not test": set(check_outcomes) == {"untested"},
        "Confirmed": set(check_outcomes) == {"held"},
        "Partly confirmed": 100 * held >= percent * (held + missed),
        "Not confirmed": True,
    }
    assert compute_verdict(check_outcomes, percent / 100) == next(
        name for name in table if table[name]
    )


@seeded
@given(outcomes, percents)
def test_miss_never_improves_a_verdict_and_untested_never_confirms(check_outcomes, percent):
    rank = ["Not confirmed", "Partly confirmed", "Confirmed"].index
    worse, better = (
        compute_verdict([*check_outcomes, last], percent / 100) for last in ("missed", "held")
    )
    assert rank(worse) <= rank(better)
    assert "Confirmed" not in (worse, compute_verdict([*check_outcomes, "untested"], percent / 100))


@seeded
@given(percents)
def test_partly_from_is_inclusive(percent):
    check_outcomes = ["held"] * percent + ["missed"] * (100 - percent) + ["untested"]
    assert compute_verdict(check_outcomes, percent / 100) == "Partly confirmed"
    assert compute_verdict([*check_outcomes, "missed"], percent / 100) == "Not confirmed"
