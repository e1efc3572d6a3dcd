import pytest

from tests.fuzz import run_fuzzers
from tokclaims.errors import InputError
from tokclaims.suite import SUITE_DIRECTORY
from tokclaims.verdicts import read_report


def test_a_little_fuzzing_finds_no_crash(tmp_path):
    assert run_fuzzers(range(600), tmp_path).total() == 600


def test_a_report_with_a_lone_surrogate_is_refused(tmp_path):
    saved = (SUITE_DIRECTORY / "reports/quick/verdicts.json").read_bytes()
    (tmp_path / "odd.json").write_bytes(saved.replace(b'"id": "table1"', b'"id": "\\ud800"'))
    with pytest.raises(InputError, match=r"odd\.json .* surrogates"):
        read_report(tmp_path / "odd.json")
