"""Table 5: the four released multilingual tokenisers, on the union of the authors' test sets."""

import pytest

from claims.printed import Cell, cells
from claims.shared import FULL_SIZE_TOLERANCES, build_measure_spec, create_utilisation_test
from fixtures.cases import needs
from tokclaims.analysis.intrinsic_tables import measure_released_cell
from tokclaims.study.results import StudyResults
from tokclaims.verdicts import Check, Claim, expect

CLAIM = Claim("table5", "Table 5's 32 multilingual values", source="Table 5", order=31)
TABLE5_CELLS = cells("table5_intrinsic_multilingual", "vocab", "tokeniser")


@needs(lambda _: [build_measure_spec(cell, "union") for cell in TABLE5_CELLS])
@pytest.mark.parametrize("cell", TABLE5_CELLS, ids=str)
@expect(lambda cell: FULL_SIZE_TOLERANCES[cell.column].of(cell.value))
def test_cell(cell: Cell, released: StudyResults, check: Check) -> None:
    spec = build_measure_spec(cell, "union")
    check(measure_released_cell(released, spec, cell.column, printed=cell.value))


test_utilisation = create_utilisation_test(TABLE5_CELLS, "union")
