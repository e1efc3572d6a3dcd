"""The README and the manual, against the reports and each other."""

import re

import pytest

from tokclaims.suite import SUITE_DIRECTORY
from tokclaims.verdicts import read_report

README = (SUITE_DIRECTORY / "README.md").read_text("utf-8")
PAGES = [
    SUITE_DIRECTORY / "README.md",
    SUITE_DIRECTORY / "CHANGELOG.md",
    *sorted(SUITE_DIRECTORY.glob("docs/*.md")),
]


def read_claims(study):
    report = read_report(SUITE_DIRECTORY / "reports" / study / "verdicts.json")
    return {claim["id"]: claim for claim in report["claims"]}


def test_the_readmes_verdicts_are_those_of_the_reports():
    rows = re.findall(r"(?m)^\| `([\w-]+)`:.*? \| (.*?) \| (.*?) \|", README)
    replication = read_claims("replication-short")
    claims = read_claims("standard-wikipedia-en")
    claims |= {name: replication[name] for name in ("table1", "overlaps-and-examples")}
    claims |= {
        name: read_claims("llama-8k")[name] for name in ("search-dominates", "bottom-up-lower-bpb")
    }
    claims["multilingual"] = read_claims("multilingual")["multilingual"]
    assert rows == [(c["id"], c["earlier"], c["verdict"]) for c in claims.values() if c["earlier"]]


def test_the_readmes_figures_for_the_released_files_are_those_of_the_report():
    claims = read_claims("replication-short")
    for name in ("table1", "overlaps-and-examples", "search-at-large-vocabulary"):
        outcomes = [check["outcome"] for check in claims[name]["checks"]]
        assert f"{outcomes.count('held')} of {len(outcomes)}" in README
    rows = read_rows("replication-short", "seed-in-released-files", "ablations")
    before, after = (" and ".join(f"{row['gap']:.1f}%" for row in rows[n::2]) for n in (0, 1))
    assert f"from {before} to {after}" in README


def read_rows(study, claim, name):
    return next(t["rows"] for t in read_claims(study)[claim]["tables"] if t["name"] == name)


def test_the_readmes_figures_for_the_swaps_are_those_of_the_report():
    swaps = read_rows("replication-short", "seed-in-released-files", "swaps")
    rows = [row for row in reversed(swaps) if row["swaps"] == 10_000]
    before, after = (
        " and ".join(f"{row[key]:.1f}%" for row in rows) for key in ("original_gap", "gap")
    )
    assert f"from {before} to {after}" in README
    ngrams = read_rows("replication-short", "seed-in-released-files", "ngrams")
    original, swapped, *_ = (row["mean"] for row in ngrams if row["model"] == "5-gram")
    assert f"from {original:.4f} to {swapped:.4f}" in README


def test_the_readmes_gaps_are_the_large_studys():
    gaps, ties = (read_rows("large-prose", "seed-vocabulary", name) for name in ("gaps", "ties"))
    last = [row for row in gaps if row["measure"] == "tokens"][-2:]
    assert f"{last[0]['training_mb'] / 1000:.1f} GB of English at a {last[0]['vocab']}" in README
    for column in ("branching_gap", "complete_gap"):
        assert " and ".join(f"{row[column]:.1f}%" for row in last) in README
    assert {row["leads"] for row in ties} == {"top-down"}


def list_anchors(page):
    text = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    headings = (re.sub(r"[^\w -]", "", h.lower()) for h in re.findall(r"(?m)^#+ (.*)", text))
    return {"", *(h.replace(" ", "-") for h in headings), *re.findall('<a id="(.*?)"', text)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8"))
    assert links
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in list_anchors(target), f"{name}#{anchor}"
