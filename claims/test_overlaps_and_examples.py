"""The published overlaps and example totals, on the released files.

Figure 3 is an image, so its checks are of ranges: the least and greatest overlap in each block,
which the authors' README gives to the whole percent.
"""

from itertools import combinations, product

import pytest

from claims.printed import EXAMPLES, METHODS_BY_NAME, Cell, cells
from claims.shared import MERGE_BASED_METHODS
from fixtures.cases import needs
from tokclaims.analysis import vocabulary_tables
from tokclaims.study.released import File
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import order
from tokclaims.tokenisers.methods import (
    MAIN_METHODS,
    METHOD_NAMES,
    PAPER_METHODS,
    TOP_DOWN_METHODS,
)
from tokclaims.verdicts import AsPrinted, Check, Claim, Evidence, Phrase, View, expect, reported

CLAIM = Claim(
    "overlaps-and-examples",
    "The published overlaps and example totals",
    source="Figure 3, Tables 6 and 8",
    order=4,
    earlier="Confirmed",
)

ENGLISH_FILES = [File(method, "128k") for method in PAPER_METHODS]
SEGMENTATION_VIEW = View(hide=["tokens"], across="tokeniser", values=["segmentation"])
METHOD_PAIRS_BY_BLOCK = {
    "bottom-up": list(combinations(MERGE_BASED_METHODS, 2)),
    "top-down": list(combinations(TOP_DOWN_METHODS, 2)),
    "across": list(product(MERGE_BASED_METHODS, TOP_DOWN_METHODS)),
}


@needs(lambda _: ENGLISH_FILES)
@pytest.mark.parametrize("cell", cells("figure3_overlap_ranges", "block"), ids=str)
@expect(lambda cell: AsPrinted(unit="%").of(cell.value))
def test_figure3_range(cell: Cell, released: StudyResults, check: Check) -> None:
    overlaps = [
        released.overlap(File(first, "128k"), File(second, "128k"))
        for first, second in METHOD_PAIRS_BY_BLOCK[cell.row[0]]
    ]
    check(min(overlaps) if cell.column == "least" else max(overlaps))


@needs(lambda _: [File(method, "multi-128k") for method in MAIN_METHODS])
@pytest.mark.parametrize("cell", cells("table6_overlap_multilingual", "first", "second"), ids=str)
@expect(lambda cell: AsPrinted(unit="%").of(cell.value))
def test_table6(cell: Cell, released: StudyResults, check: Check) -> None:
    first, second = (File(METHODS_BY_NAME[name], "multi-128k") for name in cell.row)
    check(released.overlap(first, second))


@needs(lambda _: ENGLISH_FILES)
@pytest.mark.parametrize("cell", cells("table8_example_totals", "tokeniser"), ids=str)
@expect(lambda cell: AsPrinted().of(cell.value))
def test_table8(cell: Cell, released: StudyResults, check: Check) -> None:
    file = released.file(File(METHODS_BY_NAME[cell.row[0]], "128k"))
    check(sum(len(file.tokenise_text(example)) for example in EXAMPLES))


@needs(lambda _: ENGLISH_FILES)
@reported
def test_released_examples(released: StudyResults, evidence: Evidence) -> None:
    files = {METHOD_NAMES[file.method]: released.file(file) for file in ENGLISH_FILES}
    table = vocabulary_tables.build_segmentation_table(files, EXAMPLES)
    evidence.table(
        "released-examples", "As the released files segment", table, view=SEGMENTATION_VIEW
    )


@needs(lambda profile: [order(method, profile.max_vocab_size) for method in PAPER_METHODS])
@reported
def test_retrained_examples(retrained: StudyResults, evidence: Evidence) -> None:
    size = retrained.study.profile.max_vocab_size
    files = {METHOD_NAMES[method]: retrained.file(order(method, size)) for method in PAPER_METHODS}
    title = Phrase("Segmented by the retrained {size:k} tokenisers", size=size)
    table = vocabulary_tables.build_segmentation_table(files, EXAMPLES)
    evidence.table("retrained-examples", title, table, view=SEGMENTATION_VIEW)
