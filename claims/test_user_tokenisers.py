"""These files were added with --tokeniser. They are compared with the study's own tokenisers of the
nearest size, and change no verdict. A file that was trained on this study's held-out text has an
advantage. So has one that is not lossless: it does not pay for the text that it drops or alters.
"""

from fixtures.cases import study_needs
from tokclaims.analysis import user_tables
from tokclaims.study.results import StudyResults
from tokclaims.verdicts import Evidence, Section, View, reported

SECTION = Section("user-tokenisers", "Your tokenisers")


@study_needs(user_tables.list_measure_specs)
@reported
def test_vocabularies(retrained: StudyResults, evidence: Evidence) -> None:
    evidence.table(
        "measures",
        "Table 1's measures, on the held-out text",
        user_tables.iter_measure_rows(retrained),
        note="A name that ends in a size, such as BPE-8k, is one of the authors' released files.",
    )
    evidence.table(
        "overlaps",
        "Overlap of the vocabularies, in percent",
        user_tables.iter_overlap_rows(retrained),
        note="“In other” is the share of the file's entries that the other vocabulary holds, and "
        "“of other” the share of the other's entries that the file holds.",
    )


@study_needs(user_tables.list_model_requirements)
@reported
def test_models(downstream: StudyResults, evidence: Evidence) -> None:
    evidence.table(
        "scores",
        "Held-out bits per byte",
        user_tables.iter_score_rows(downstream),
        note="Lower is better. A neural model that does not beat its unigram model, which knows "
        "only token frequencies, is too weak to compare tokenisers.",
    )
    evidence.table(
        "differences",
        "Each file minus BPE in bits per byte, with 95% intervals over documents and any seeds",
        user_tables.iter_difference_rows(downstream),
        note="Below zero, the file is better. Only text that both tokenisers round-trip is scored, "
        "and an interval needs 100 units of it: documents, or passages if those are few. "
        "Where the vocabulary sizes differ, the difference includes the effect of size.",
        view=View(hide=["detectable", "seeds", *user_tables.PARTIAL_INTERVAL_COLUMNS]),
    )
