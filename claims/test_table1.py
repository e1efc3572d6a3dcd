"""Table 1 gives eight measures, such as bytes per token, of the twelve English tokenisers that the
authors released. We measure those files again, on at least 5,000 FineWeb-Edu documents. The
paper used 47,384.
"""

from itertools import product

import pytest

from claims.printed import Cell
from claims.shared import (
    FULL_SIZE_TOLERANCES,
    TABLE1_CELLS,
    build_measure_spec,
    create_utilisation_test,
)
from fixtures.cases import needs, study_needs
from tokclaims.analysis.intrinsic_tables import (
    PAPER_COMPARISON_VIEW,
    build_dropped_table,
    build_held_out_table,
    measure_released_cell,
)
from tokclaims.analysis.tokeniser_sets import RELEASED_SET
from tokclaims.study.measures import MeasureSpec
from tokclaims.study.profile import MAIN, Profile
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import Order, order
from tokclaims.study.study_run import StudyRun
from tokclaims.tokenisers.methods import MAIN_METHODS
from tokclaims.verdicts import Check, Claim, Evidence, Phrase, Plot, Rule, Within, expect, reported

CLAIM = Claim(
    "table1", "Table 1's 96 intrinsic values", source="Table 1", order=3, earlier="Partly confirmed"
)

# These three depend on the amount of text, and the windows have at most a fifth of the paper's.
WINDOW_TOLERANCES = FULL_SIZE_TOLERANCES | {
    "entropy": Within(percent="1"),
    "zipf_alpha": Within(percent="5"),
    "utilisation_pct": Within(points="2"),
}
ZIPF_ALPHA_128K_TOLERANCE = Within(percent="10")
PRINTED_VALUES = {(*cell.row, cell.column): cell.value for cell in TABLE1_CELLS}
FILES = RELEASED_SET.list_tokenisers(MAIN_METHODS)


def get_cell_rule(cell: Cell) -> Rule:
    vocab, _ = cell.row
    if vocab == "128k" and cell.column == "zipf_alpha":
        return ZIPF_ALPHA_128K_TOLERANCE.of(cell.value)
    return WINDOW_TOLERANCES[cell.column].of(cell.value)


def create_paper_comparison_plot(name: str, subject: str) -> Plot:
    caption = f"Bytes per token of {subject}, against the paper's. On the diagonal they agree."
    return Plot(
        name,
        caption,
        kind="points",
        x="paper",
        y=["measured"],
        series=["tokeniser"],
        where={"column": "bytes_per_token"},
    )


@needs(lambda _: [build_measure_spec(cell, "windows") for cell in TABLE1_CELLS])
@pytest.mark.parametrize("cell", TABLE1_CELLS, ids=str)
@expect(get_cell_rule)
def test_cell(cell: Cell, released: StudyResults, check: Check) -> None:
    plot = create_paper_comparison_plot("released-bytes-per-token", "the released files")
    spec = build_measure_spec(cell, "windows")
    check(measure_released_cell(released, spec, cell.column, printed=cell.value, plot=plot))


test_utilisation = create_utilisation_test(TABLE1_CELLS, "windows")


def list_own_text_specs(study: StudyRun) -> list[MeasureSpec]:
    """Return the released files on the held-out text, if the options supply either of those."""
    has_corpus = study.profile.languages[0] in study.inputs.user_corpora
    is_shown = study.profile.released and (has_corpus or study.adds_released_files)
    return [MeasureSpec(file, "held out") for file in FILES if is_shown]


@study_needs(list_own_text_specs)
@reported
def test_own_text(released: StudyResults, evidence: Evidence) -> None:
    if not list_own_text_specs(study := released.study):
        return
    text = {"size": study.get_held_out_text(MAIN).size, "corpus": study.get_text_title(MAIN)}
    evidence.table(
        "own-text",
        Phrase("The released files on {size:MB} held out from {corpus}", **text),
        build_held_out_table(released, FILES, PRINTED_VALUES),
        note="These are shown, not judged: the paper's values are for its own FineWeb-Edu text. "
        "Totals are scaled to that text's bytes.",
        view=PAPER_COMPARISON_VIEW,
    )
    title = Phrase("Characters of {corpus} that a released file silently drops", **text)
    evidence.table("own-text-dropped", title, build_dropped_table(released, FILES))


def list_retrained_orders(profile: Profile) -> list[Order]:
    return [order(method, size) for size, method in product(profile.sizes, MAIN_METHODS)]


@needs(list_retrained_orders)
@reported
def test_our_own_table(retrained: StudyResults, evidence: Evidence) -> None:
    study = retrained.study
    template = "Retrained on {corpus}, beside the paper's values (totals scaled to its bytes)"
    evidence.table(
        "retrained",
        Phrase(template, corpus=study.get_text_title(MAIN)),
        build_held_out_table(retrained, list_retrained_orders(study.profile), PRINTED_VALUES),
        note="Retrained tokenisers are shown, not judged: their corpus and its size differ.",
        view=PAPER_COMPARISON_VIEW,
        plot=create_paper_comparison_plot("bytes-per-token", "the retrained tokenisers"),
    )
