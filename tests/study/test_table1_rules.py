"""When Tables 1 and 5 are judged, and what is shown when they are not."""

import shutil

import pytest
from tokenizers import Tokenizer

from tests import small_project
from tests.reference import count_tokens_with_library
from tests.upstream import write_fineweb_parquet

PROFILE = """
extends = "replication"
small_size = 400
large_sizes = [700]
released.windows = [{{ source = "{}", file = "short.parquet", documents = {} }}]
"""


def load_fake(directory, method, size):
    return Tokenizer.from_file(str(small_project.get_released_path(directory, method, size)))


@pytest.mark.parametrize(
    ("source", "document_count", "missing"),
    [
        ("fineweb-edu", 5000, []),
        ("fineweb-edu", 4999, ["5,000 FineWeb-Edu documents, not 4,999"]),
        ("fineweb-2", 5000, ["FineWeb-Edu as the test text"]),
    ],
)
def test_table1_is_judged_only_on_enough_fineweb_edu(
    source, document_count, missing, fakes_directory, tmp_path
):
    mirror = shutil.copytree(fakes_directory, tmp_path / "mirror")
    write_fineweb_parquet(
        mirror / source / "short.parquet", [f"Part {n}" for n in range(5000)], row_group_size=5000
    )
    profile = PROFILE.format(source, document_count)
    project = small_project.Project(tmp_path, profile, ["table1"], TOKCLAIMS_MIRROR=str(mirror))
    project.run_claims(small_project.STRICT_RULES_OPTION)
    claim = project.read_claim_entry("table1")
    assert [entry["what"] for entry in claim["missing"]] == missing
    assert (claim["verdict"] == "Could not test") == bool(missing)
    assert len(project.read_table_rows("table1", "released")) == 96


def test_token_lengths_are_shown_without_text(full_study):
    assert full_study.read_claim_entry("table5")["verdict"] == "Could not test"
    first_row, *other_rows = full_study.read_table_rows("table5", "token-lengths")
    entries = load_fake(full_study.mirror_directory, "bpe", "multi-128k").get_vocab()
    assert (first_row["tokeniser"], first_row["paper"], len(other_rows)) == ("BPE", "6.96", 3)
    assert first_row["measured"] == pytest.approx(len("".join(entries)) / len(entries))


def test_utilisation_is_reported_against_the_amount_of_text(full_study):
    rows = full_study.read_table_rows("table1", "utilisation")
    assert len(rows) == 12 * 3
    rows = [row for row in rows if (row["vocab"], row["tokeniser"]) == ("128k", "BPE")]
    assert [row["paper"] for row in rows] == [98.9] * 3
    assert rows[0]["test_mb"] < rows[1]["test_mb"] < rows[2]["test_mb"]
    assert rows[0]["utilisation_pct"] < rows[1]["utilisation_pct"] < rows[2]["utilisation_pct"]
    tokeniser = load_fake(full_study.mirror_directory, "bpe", "128k")
    documents = small_project.get_paragraphs(20, 26)
    used_count = len(count_tokens_with_library(tokeniser, documents[:10] + documents[20:30]))
    assert rows[2]["utilisation_pct"] == pytest.approx(100 * used_count / 900)
