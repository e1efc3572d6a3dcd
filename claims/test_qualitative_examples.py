"""What the paper's appendices say about single strings, and about the entries that only one
vocabulary has, on the five English 128k files. A tie holds, and its check says that it is one.
"""

import pytest

from claims.printed import EXAMPLES, METHODS_BY_NAME
from claims.shared import MERGE_BASED_METHODS
from fixtures.cases import needs
from tokclaims.analysis.example_counts import (
    compute_count_margin,
    count_example_tokens,
    count_exclusive_entries,
)
from tokclaims.analysis.vocabulary_tables import build_segmentation_table
from tokclaims.study.released import File
from tokclaims.study.results import StudyResults
from tokclaims.tokenisers.methods import METHOD_NAMES, PAPER_METHODS
from tokclaims.verdicts import AtLeast, AtMost, Check, Claim, Evidence, expect, reported

CLAIM = Claim(
    "qualitative-examples",
    "The examples of appendices L and M",
    source="Appendices L and M, Figure 4",
    order=26,
)
FILES = [File(method, "128k") for method in PAPER_METHODS]
STRINGS = {"SQL": EXAMPLES[8], "Chinese": EXAMPLES[4]}
HTTPS_RULES = {"BPE": AtMost("1", unit="tokens"), "BottomUpLL": AtLeast("2", unit="tokens")}


@needs(lambda _: FILES)
@pytest.mark.parametrize(("string", "name"), [("SQL", "BPE"), ("Chinese", "UnigramLM")])
@expect(AtLeast("0", unit="tokens"))
def test_fewest_tokens(string: str, name: str, released: StudyResults, check: Check) -> None:
    counts = count_example_tokens(released, FILES, STRINGS[string])
    check(*compute_count_margin(counts, [name], [other for other in counts if other != name]))


@needs(lambda _: FILES)
@pytest.mark.parametrize("name", HTTPS_RULES)
@expect(lambda name: HTTPS_RULES[name])
def test_https(name: str, released: StudyResults, check: Check) -> None:
    tokens = released.file(File(METHODS_BY_NAME[name], "128k")).tokenise_text("https")
    check(len(tokens), "│".join(tokens))


@needs(lambda _: FILES)
@expect(AtLeast("0", unit="tokens"))
def test_photosynthesis(released: StudyResults, check: Check) -> None:
    counts = count_example_tokens(released, FILES, "Photosynthesis")
    check(*compute_count_margin(counts, ["BottomUpLL"], ["BPE"]))


@needs(lambda _: FILES)
@pytest.mark.parametrize("name", ["TopDownComp", "UnigramLM"])
@expect(AtLeast("0", unit="entries"))
def test_exclusive_entries(name: str, released: StudyResults, check: Check) -> None:
    bottom_up_names = [METHOD_NAMES[method] for method in MERGE_BASED_METHODS]
    check(*compute_count_margin(count_exclusive_entries(released, FILES), bottom_up_names, [name]))


@needs(lambda _: FILES)
@reported
def test_tables(released: StudyResults, evidence: Evidence) -> None:
    files = {METHOD_NAMES[file.method]: released.file(file) for file in FILES}
    table = build_segmentation_table(files, [*STRINGS.values(), "https", "Photosynthesis"])
    evidence.table("segmentations", "As the released 128k files segment", table)
    counts = count_exclusive_entries(released, FILES)
    rows = [{"tokeniser": name, "entries": count} for name, count in counts.items()]
    evidence.table("exclusive", "Entries that none of the other four files has", rows)
