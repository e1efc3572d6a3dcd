"""Claims as tests: declare what a paper says, measure it, and get verdicts and a gate.

The package is independent of any one paper, and this module does not import pytest.
"""

from tokclaims.estimates import Interval
from tokclaims.formatting import Phrase
from tokclaims.verdicts.claims import Claim, Provenance, Section, Study, expect, reported, untested
from tokclaims.verdicts.evidence import Check, Evidence
from tokclaims.verdicts.measurements import Measurement
from tokclaims.verdicts.presentation import Plot, View
from tokclaims.verdicts.rules import (
    Above,
    AsPrinted,
    AtLeast,
    AtMost,
    Below,
    Consistent,
    Equals,
    IntervalAbove,
    Rule,
    Tolerance,
    Within,
    printed_range,
)
from tokclaims.verdicts.serialization import read_report

__all__ = [
    "Above",
    "AsPrinted",
    "AtLeast",
    "AtMost",
    "Below",
    "Check",
    "Claim",
    "Consistent",
    "Equals",
    "Evidence",
    "Interval",
    "IntervalAbove",
    "Measurement",
    "Phrase",
    "Plot",
    "Provenance",
    "Rule",
    "Section",
    "Study",
    "Tolerance",
    "View",
    "Within",
    "expect",
    "printed_range",
    "read_report",
    "reported",
    "untested",
]
