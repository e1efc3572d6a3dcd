"""Each released tokeniser gives back text that holds every byte that UTF-8 can contain."""

import pytest

from fixtures.cases import needs
from tokclaims.analysis.vocabulary_tables import build_lost_character_table, list_lost_characters
from tokclaims.study.released import FILES, File
from tokclaims.study.results import StudyResults
from tokclaims.verdicts import Check, Claim, Equals, Evidence, Phrase, View, expect, reported

CLAIM = Claim(
    "every-string-encodable",
    "Every string stays encodable",
    kind="audit",
    source="Appendix G, against the released files",
    partly_from=1,
    order=12,
)


@needs(lambda _: FILES)
@pytest.mark.parametrize("file", FILES, ids=str)
@expect(Equals("0", unit="characters lost"))
def test_round_trip(file: File, released: StudyResults, check: Check) -> None:
    lost_characters = list_lost_characters(released, file)
    examples = ", ".join(map(repr, lost_characters[:3]))
    check(
        len(lost_characters),
        Phrase("such as {examples}", examples=examples) if lost_characters else "",
    )


@needs(lambda _: FILES)
@reported
def test_lost_characters(released: StudyResults, evidence: Evidence) -> None:
    title = "Every character of the test text that a released file loses, printable ones first"
    note = (
        "The text has all of U+0000 to U+00BF, and one character for each other first byte. A file "
        "that lacks such a byte loses every character that starts with it."
    )
    rows = build_lost_character_table(released, FILES)
    evidence.table("lost", title, rows, note=note, view=View(hide=["files"]))
