"""Table 1 on as many documents as the paper used, which tests whether size explains a miss."""

import pytest

from claims.printed import Cell
from claims.shared import FULL_SIZE_TOLERANCES, TABLE1_CELLS, build_measure_spec
from fixtures.cases import needs
from tokclaims.analysis.intrinsic_tables import measure_released_cell
from tokclaims.study.results import StudyResults
from tokclaims.verdicts import Check, Claim, expect

CLAIM = Claim("table1-full-size", "Table 1 at the paper's test size", source="Table 1", order=30)


@needs(lambda _: [build_measure_spec(cell, "full size") for cell in TABLE1_CELLS])
@pytest.mark.parametrize("cell", TABLE1_CELLS, ids=str)
@expect(lambda cell: FULL_SIZE_TOLERANCES[cell.column].of(cell.value))
def test_cell(cell: Cell, released: StudyResults, check: Check) -> None:
    spec = build_measure_spec(cell, "full size")
    check(measure_released_cell(released, spec, cell.column, printed=cell.value))
