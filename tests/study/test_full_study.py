"""`pytest claims/` from raw text to the findings page, on a scaled-down profile."""

import json
import shutil
from itertools import combinations, product

import numpy as np
import pytest
import scipy.stats
from tokenizers import Tokenizer

from claims import printed, shared
from claims.printed import EXAMPLES, METHODS_BY_NAME, rows
from tests import small_project
from tests.reference import compute_metrics_with_library, count_tokens_with_library
from tokclaims.study.requirements import collect_requirements
from tokclaims.study.scheduling import run_requirements
from tokclaims.suite import import_suite_tests

CLAIMS = 25


def get_outcomes(claim):
    return {check["outcome"] for check in claim["checks"]}


def test_every_claim_appears_and_rests_on_what_ran(full_study):
    claims = {claim["id"]: claim for claim in full_study.read_report()["claims"]}
    assert len(claims) == CLAIMS
    untested = {name for name, claim in claims.items() if claim["verdict"] == "Could not test"}
    assert untested <= {"table5", "pruning-schedule", "minimal-pairs"}
    assert "the authors' released tokenisers" in claims["table1"]["boundary"].lower()
    assert "a Llama of" in claims["search-dominates"]["boundary"]
    sources = full_study.read_report()["provenance"]["sources"]
    assert {(source["source"], source["status"]) for source in sources} == {
        ("released", "verified"),
        ("fineweb-edu", "unverified"),
        ("multiblimp", "unverified"),
    }


def test_a_size_that_the_text_cannot_fill_is_untested_with_the_size_it_can(full_study):
    check = next(
        c for c in full_study.read_claim_entry("pruning-schedule")["checks"] if "8k" in c["id"]
    )
    assert check["outcome"] == "untested"
    assert "gives TopDownComp only" in check["reason"]


def test_intervals_are_wider_than_those_of_the_reported_seeds(full_study):
    scores = full_study.read_table_rows("bottom-up-lower-bpb", "scores")
    by_seed = {
        (r["tokeniser"], r["seed_vocabulary"]): np.array(r["by_seed"].split(), float)
        for r in scores
        if r["model"] == "llama"
    }
    for claim, seed in (("bottom-up-lower-bpb", "branching"), ("seed-vocabulary", "complete")):
        check = next(
            c
            for c in full_study.read_claim_entry(claim)["checks"]
            if c["id"] == "bpb[llama-400-BPE-below-TopDownComp]"
        )
        expected = scipy.stats.ttest_rel(by_seed["TopDownComp", seed], by_seed["BPE", ""])
        low, high = (check["fields"][f"seeds_{end}"] for end in ("low", "high"))
        assert [low, high] == pytest.approx(list(expected.confidence_interval()), abs=1e-3)
        assert check["interval"][0] < low < high < check["interval"][1]


def test_each_language_is_judged_and_minimal_pairs_are_shown(full_study):
    checks = full_study.read_claim_entry("multilingual")["checks"]
    assert [check["outcome"] == "untested" for check in checks] == [False] * 12 + [True]
    accuracy = full_study.read_table_rows("minimal-pairs", "accuracy")
    assert {row["benchmark"] for row in accuracy} == {
        f"multiblimp-{c}" for c in small_project.LANGUAGES[:4]
    }
    assert {row["pairs"] for row in accuracy} == {12}


def test_fetching_named_what_is_absent(full_study):
    assert full_study.fetch_output.splitlines()[1:-1] == [
        "  blimp/BLiMP.zip (GitHub: HTTP 404)",
        "  zhoblimp/ZhoBLiMP.tar.gz (GitHub: HTTP 404)",
    ]


def test_a_rerun_gives_the_same_findings_on_two_workers(full_study):
    before = full_study.read_report_files()
    output = full_study.run_claims(*full_study.options, "-n2", "--junitxml=junit.xml")
    assert "Same as the baseline" in output
    assert full_study.read_report_files() == before
    assert "<testcase" in (full_study.directory / "junit.xml").read_text()


def test_reports_hold_no_absolute_path(full_study, tmp_path_factory):
    root = str(tmp_path_factory.getbasetemp()).encode()
    assert [name for name, data in full_study.read_report_files().items() if root in data] == []


def test_fakes_miss_the_papers_values(full_study):
    assert len(full_study.read_claim_entry("table1")["checks"]) == 96
    for name in ("table1", "table1-full-size", "overlaps-and-examples"):
        assert full_study.read_claim_entry(name)["verdict"] == "Not confirmed"
    assert "3.80556 to 3.88244" in full_study.report_path.with_name("README.md").read_text("utf-8")
    assert "Traceback" not in full_study.output


def test_fakes_hold_against_values_printed_from_them(full_study, tmp_path, monkeypatch):
    """From a mirror this time, which lacks one file and has one that drops bytes."""
    mirror = shutil.copytree(full_study.mirror_directory, tmp_path / "mirror")
    small_project.get_released_path(mirror, "bottomupll-approx", "8k").unlink()
    lossy_file = json.loads(
        (path := small_project.get_released_path(mirror, "bpe", "8k")).read_bytes()
    )
    for entry in "Āč;":  # NUL, the carriage return and a printable character
        lossy_file["model"]["vocab"][f"<no {entry}>"] = lossy_file["model"]["vocab"].pop(entry)
    path.write_text(json.dumps(lossy_file))
    only = "table1", "overlaps_and_examples", "every_string_encodable"
    project = small_project.Project(
        tmp_path, small_project.FULL_PROFILE, only, TOKCLAIMS_MIRROR=str(mirror)
    )
    paper = shutil.copytree(printed.PAPER_DIRECTORY, tmp_path / "paper")
    monkeypatch.setattr(printed, "PAPER_DIRECTORY", paper)

    def load_fake(name, size):
        return Tokenizer.from_file(
            str(small_project.get_released_path(mirror, METHODS_BY_NAME[name], size))
        )

    def compute_overlap(pair, size):
        first, second = (set(load_fake(name, size).get_vocab()) for name in pair)
        return 100 * len(first & second) / len(first)

    def rewrite_table(table, change):
        small_project.write_csv(paper / f"{table}.csv", [row | change(row) for row in rows(table)])

    def compute_overlap_range(row):
        bottom_up, top_down = list(METHODS_BY_NAME)[:3], list(METHODS_BY_NAME)[3:5]
        pairs = {
            "bottom-up": combinations(bottom_up, 2),
            "top-down": [top_down],
            "across": product(bottom_up, top_down),
        }
        overlaps = [compute_overlap(pair, "128k") for pair in pairs[row["block"]]]
        return {"least": f"{min(overlaps):.0f}", "greatest": f"{max(overlaps):.0f}"}

    documents = small_project.get_paragraphs(20, 26)
    windows = documents[:10] + documents[20:30]
    rewrite_table(
        "table1_intrinsic_english",
        lambda r: compute_metrics_with_library(load_fake(r["tokeniser"], r["vocab"]), windows),
    )
    rewrite_table("figure3_overlap_ranges", compute_overlap_range)
    rewrite_table(
        "table6_overlap_multilingual",
        lambda r: {
            "overlap_pct": f"{compute_overlap((r['first'], r['second']), 'multi-128k'):.1f}"
        },
    )
    rewrite_table(
        "table8_example_totals",
        lambda r: {
            "tokens": count_tokens_with_library(load_fake(r["tokeniser"], "128k"), EXAMPLES).total()
        },
    )
    monkeypatch.setattr(
        shared, "TABLE1_CELLS", printed.cells("table1_intrinsic_english", "vocab", "tokeniser")
    )
    project.run_claims()

    assert project.read_claim_entry("table1")["verdict"] == "Confirmed"
    assert project.read_claim_entry("overlaps-and-examples")["verdict"] == "Confirmed"
    (dropped,) = project.read_table_rows("table1", "dropped")
    assert (dropped["bytes"], dropped["occurrences"]) == ("';'", "".join(windows).count(";"))
    encodable = {
        c["id"]: c
        for c in project.read_claim_entry("every-string-encodable")["checks"]
        if c["outcome"] != "held"
    }
    assert {name: check["outcome"] for name, check in encodable.items()} == {
        "round_trip[BPE-8k]": "missed",
        "round_trip[BottomUpLL-approx-8k]": "untested",
    }
    lost = project.read_table_rows("every-string-encodable", "lost")
    assert [(row["character"], row["files"]) for row in lost] == [
        (character, "BPE-8k") for character in (";", r"\r", r"\x00")
    ]
    assert "--fetch" in encodable["round_trip[BottomUpLL-approx-8k]"]["reason"]


def test_absent_evidence_leaves_the_same_ids_untested(full_study, tmp_path):
    project = small_project.Project(tmp_path, small_project.FULL_PROFILE)
    project.run_claims()

    def list_check_ids(report):
        return [
            (claim["id"], check["id"]) for claim in report["claims"] for check in claim["checks"]
        ]

    assert list_check_ids(project.read_report()) == list_check_ids(full_study.read_report())
    tested = {
        claim["id"]
        for claim in project.read_report()["claims"]
        if get_outcomes(claim) != {"untested"}
    }
    assert tested == {"printed-tables"}
    assert (
        "--profile mini.toml --fetch" in project.read_claim_entry("table1")["checks"][0]["reason"]
    )


def test_the_claims_declare_all_the_work_that_they_ask_for(full_study, monkeypatch):
    """Otherwise `plan` would be incomplete, and undeclared jobs would run serially."""

    def run_and_record_later_jobs(study, needs):
        run_requirements(study, needs)
        assert set(needs) == set(collect_requirements(import_suite_tests(), study.profile))
        completed = set(study.executor._completed)
        monkeypatch.setattr(
            study.executor, "run_jobs", lambda jobs: undeclared.extend(set(jobs) - completed)
        )

    undeclared = []
    monkeypatch.setattr("fixtures.evidence.run_requirements", run_and_record_later_jobs)
    full_study.run_claims(
        *full_study.options, "--ignore-glob=nothing"
    )  # partial, so it draws no page
    assert undeclared == []


def test_rows_that_are_left_out_say_why(full_study):
    tables = {
        table["name"]: table for table in full_study.read_claim_entry("minimal-pairs")["tables"]
    }
    omitted = {row["rows"]: row["missing"] for row in tables["accuracy"]["omitted"]}
    assert set(omitted) == {"blimp-eng", "zhoblimp-cmn"}
    assert "ZhoBLiMP" in omitted["zhoblimp-cmn"]
    assert "zhoblimp-cmn (absent: " in full_study.report_path.with_name("README.md").read_text()


def test_evidence_is_recorded_as_values(full_study):
    claim = full_study.read_claim_entry("search-dominates")
    assert {"family": "Llama", "parameters": 9008, "tokens": 6 * 8 * 32} in claim["basis"]
    (missing,) = claim["missing"]
    assert missing["what"] == "the paper's corpus and scale"
    assert "`tokclaims run search-dominates --profile paper --fetch`" in missing["remedy"]
    check = claim["checks"][0]
    assert check["fields"]["higher"] - check["fields"]["lower"] == pytest.approx(check["measured"])


def test_a_profile_chooses_its_snapshots(full_study, tmp_path):
    profile = 'snapshots = ["overlaps"]' + small_project.FULL_PROFILE
    mirror = str(full_study.mirror_directory)
    only = ["snapshots", "table5"]
    project = small_project.Project(tmp_path, profile, only, TOKCLAIMS_MIRROR=mirror)
    project.run_claims("--snapshot-update")
    directory = project.report_path.with_name("snapshots")
    released_labels = ["8k", "32k", "128k", "multi-128k", "ablations"]
    assert {path.stem for path in directory.iterdir()} == {
        "overlaps[400]",
        "overlaps[700]",
        *(f"released_overlaps[{label}]" for label in released_labels),
    }
    assert (
        project.read_report()["digests"]["profile"]
        == full_study.read_report()["digests"]["profile"]
    )
    bpe, unigram = (
        Tokenizer.from_file(
            str(small_project.get_released_path(full_study.mirror_directory, method, "8k"))
        )
        for method in ("bpe", "unigramlm")
    )
    shared_count = len(bpe.get_vocab().keys() & unigram.get_vocab().keys())
    lines = (directory / "released_overlaps[8k].txt").read_text().splitlines()
    assert f"BPE-8k and UnigramLM-8k share {shared_count}" in lines


def test_each_missed_interval_records_its_kind_and_detectable_effect(full_study):
    checks = [check for claim in full_study.read_report()["claims"] for check in claim["checks"]]
    missed = [c for c in checks if c["id"].startswith("bpb") and c["outcome"] == "missed"]
    assert {check["miss"] for check in missed} == {"contradicted", "inconclusive"}
    for check in missed:
        low, high = check["interval"]
        assert check["miss"] == ("contradicted" if high < 0 else "inconclusive")
        assert check["fields"]["detectable"] > (high - low) / 2
