"""`--tokeniser LABEL=PATH` adds a user's file to a study, and changes nothing that is judged."""

import codecs
import hashlib
import json
from contextlib import chdir, closing

import pytest
from click.testing import CliRunner
from tokenizers import Tokenizer, models

from fixtures.study import PROFILE_DIRECTORY
from tests import small_project
from tests.library_tokenisers import train_byte_level, train_metaspace, train_wordpiece
from tests.reference import count_tokens_with_library
from tokclaims.analysis import user_tables
from tokclaims.cli import main
from tokclaims.metrics.resampling_units import ResamplingUnits
from tokclaims.study.arguments import Options
from tokclaims.study.jobs.text_encoding import encode_units
from tokclaims.study.released import File
from tokclaims.study.results import StudyResults
from tokclaims.study.study_run import StudyRun
from tokclaims.tokenisers.tokeniser_file import TokeniserFile
from tokclaims.verdicts import Evidence, read_report

CORPUS = "--corpus=text.jsonl"
PROFILE = small_project.SMALL_PROFILE.replace(
    "[models.gru]",
    "".join(f"models.{order}-gram = false\n" for order in (3, 4, 6))
    + "models.5-gram.complete_seed = false\n[models.gru]",
)
TEXTS = small_project.get_paragraphs(12, 16)
MARKUP_LABEL = "@<b>x|"


@pytest.fixture
def project(tmp_path, in_process_jobs):
    project = small_project.Project(tmp_path, PROFILE, ["ngram_bits_per_byte", "user_tokenisers"])
    train_byte_level(TEXTS, 420).save(str(tmp_path / "tokenizer.json"))
    with chdir(tmp_path):
        yield project


def open_study(**options):
    options = {"corpus": ["text.jsonl"], "tokeniser": ["mine=."]} | options
    return StudyRun(Options("mini.toml", **options), PROFILE_DIRECTORY)


def select_rows(report, table_name, **where):
    (section,) = report["sections"]
    rows = next(table["rows"] for table in section["tables"] if table["name"] == table_name)
    return [row for row in rows if where.items() <= row.items()]


def test_a_file_joins_the_study_and_its_figures_follow_it(project, tmp_path):
    path = tmp_path / "tokenizer.json"
    report_path = tmp_path / "reports/mini-text-with-mine/verdicts.json"
    option = f"--tokeniser=mine={path}"
    held_out = list(open_study().corpus("eng").held_out.iter_documents())
    reports = []
    for size, arguments, status in ((420, ["--accept"], 0), (650, [], 1)):
        tokeniser = train_byte_level(TEXTS, size)
        expected_count = count_tokens_with_library(tokeniser, held_out).total()
        tokeniser.enable_truncation(8)
        path.write_bytes(codecs.BOM_UTF8 + tokeniser.to_str().encode())
        output = project.run_claims(CORPUS, option, *arguments, status=status)
        reports.append(report := read_report(report_path))
        (row,) = select_rows(report, "measures", tokeniser="mine")
        assert (row["tokens"], row["vocab"], row["lossless"]) == (expected_count, size, True)
        digest = hashlib.sha256(tokeniser.to_str().encode()).hexdigest()
        assert report["digests"]["tokeniser mine"] == digest
    assert "the tokeniser mine changed" in output
    assert "user-tokenisers: table scores: row 1 (gru, mine, eng): vocab drifted" in output
    assert str(tmp_path) not in report_path.read_text("utf-8")
    assert report["provenance"]["command"][-2:] == ["--tokeniser", "mine=tokenizer.json"]

    for model, reference_sizes in (("gru", [300, 300]), ("5-gram", [400, 700])):
        rows = [select_rows(report, "differences", model=model)[0] for report in reports]
        assert [row["reference_vocab"] for row in rows] == reference_sizes
        assert rows[0]["mean"] != rows[1]["mean"]
        mine, bpe = (row["bits_per_byte"] for row in select_rows(report, "scores", model=model))
        assert rows[1]["low"] < rows[1]["mean"] == pytest.approx(mine - bpe)
    (row,) = select_rows(report, "differences", model="gru")
    # Each entry has an input embedding and an output row of 8 weights, and a bias.
    assert row["parameters"] - row["reference_parameters"] == (650 - 300) * (8 + 8 + 1)
    (row,) = select_rows(report, "overlaps", other="BPE")
    assert row["in_other_pct"] * 650 == pytest.approx(row["of_other_pct"] * 700)
    assert row["in_other_pct"] > 100 * 257 / 650


def test_lossy_files_are_marked_and_leave_the_plain_study_as_it_was(project, tmp_path):
    project.run_claims(CORPUS, "--accept")
    plain_report = project.read_report()
    plain_files = project.read_report_files()
    assert "sections" not in plain_report
    train_wordpiece(small_project.get_paragraphs(0, 12), 400).save("uncased.json")
    content = json.loads(train_byte_level(TEXTS, 400).to_str())
    content["model"]["vocab"]["<unused>"] = content["model"]["vocab"].pop(";")
    (tmp_path / "lossy.json").write_text(json.dumps(content))
    options = f"--tokeniser={MARKUP_LABEL}=lossy.json", "--tokeniser=uncased=uncased.json"

    project.run_claims(CORPUS, *options)
    assert plain_files.items() < project.read_report_files().items()
    (directory,) = tmp_path.glob("reports/*-with-*")
    report = read_report(directory / "verdicts.json")
    assert report["claims"] == plain_report["claims"]
    for name in ("measures", "overlaps", "scores", "differences"):
        rows = select_rows(report, name, tokeniser=MARKUP_LABEL)
        assert {(row["lossless"], 0 < row["lost_pct"] < 1) for row in rows} == {(False, True)}
    assert all(row["units_left_out"] for row in rows)
    assert {row["lossless"] for row in select_rows(report, "scores", tokeniser="uncased")} == {
        False
    }
    for row in select_rows(report, "differences", tokeniser="uncased"):
        assert row["units_left_out"] > row["units"]
        assert row["low"] is None
    page = (directory / "index.html").read_text("utf-8")
    assert "@&lt;b&gt;x|" in page
    assert "<b>x" not in page
    assert r"| \@\<b\>x\| |" in (directory / "README.md").read_text("utf-8")
    assert f"\n'{MARKUP_LABEL}," in (directory / "tables/user-tokenisers-measures.csv").read_text()

    output = project.run_claims(CORPUS, *options, "--study=mini-text", status=4)
    assert "holds a study with no --tokeniser, which would be lost" in output
    assert plain_files.items() < project.read_report_files().items()


def test_passages_keep_the_tokens_of_their_document_and_only_the_altered_one_is_lossy():
    """Alone, a passage that starts with a space would lose it to Metaspace's decoder."""
    intact = " ".join(TEXTS[:40])
    altered = " ".join([*TEXTS[40:60], "中", *TEXTS[60:80]])
    tokeniser = train_metaspace(TEXTS, 300)
    units = ResamplingUnits([intact.encode(), altered.encode()])
    assert units.in_passages
    ids, lossy_indices = encode_units(TokeniserFile(tokeniser.to_str().encode(), "mine"), units)
    assert ids.ids.tolist() == tokeniser.encode(intact).ids + tokeniser.encode(altered).ids
    (lossy_index,) = lossy_indices
    assert "中" in units.segments[lossy_index].decode()
    assert tokeniser.decode(ids[1].tolist()) == units.segments[1].decode().strip()


def create_untrained_tokeniser():
    tokeniser = Tokenizer(models.BPE())
    tokeniser.add_special_tokens(["<s>"])
    return tokeniser


@pytest.mark.parametrize(
    ("create_tokeniser", "cause"),
    [
        (lambda: train_metaspace([t.replace("e", "") for t in TEXTS[:9]], 200), "is 1%: 'e' ("),
        (create_untrained_tokeniser, "gives no tokens"),
    ],
    ids=["no-letter-e", "untrained"],
)
def test_a_file_that_loses_much_is_refused_before_any_training(project, create_tokeniser, cause):
    project.use_empty_store()
    create_tokeniser().save("tokenizer.json")
    output = project.run_claims(CORPUS, "--tokeniser=mine=tokenizer.json", status=4)
    assert "--tokeniser mine" in output
    assert cause in output
    job_directories = {path.parent.name for path in project.find_job_artifacts().values()}
    assert job_directories
    assert not [name for name in job_directories if "training" in name]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tokenizer.json"], "write LABEL=PATH"),
        (["=1+1=tokenizer.json"], "write LABEL=PATH"),
        (["mine="], "write LABEL=PATH"),
        (["mine=absent.json"], "absent.json: no such file"),
        (["mine=~nobody-at-all/t.json"], "no such file"),
        (["mine=suite"], "tokenizer.json: no such file"),
        (["mine=mini.toml"], "mini.toml: not a tokenizer.json"),
        (["mine=.", "Mine=tokenizer.json"], "given twice"),
        (["unigramLM=."], "one of the study's own"),
        (["BPE-8k=."], "one of the study's own"),
        (["a\nb=."], "not printable"),
    ],
)
def test_a_bad_argument_is_named(project, arguments, cause):
    result = CliRunner().invoke(main, ["plan", *(f"--tokeniser={text}" for text in arguments)])
    assert result.exit_code == 2
    assert cause in result.output


def test_the_plan_includes_the_files_models(project):
    result = CliRunner().invoke(main, ["plan", "--tokeniser", "mine=."])
    assert "Study quick-with-mine" in result.output
    assert ["gru", "main", "420"] in [line.split()[:3] for line in result.output.splitlines()]


def test_a_model_on_released_files_is_compared_with_the_released_bpe(project, tmp_path):
    (tmp_path / "mini.toml").write_text('extends = "llama-8k"')
    references = {
        comparison.user.model: comparison.bpe.tokeniser
        for comparison in user_tables.list_user_comparisons(open_study())
    }
    assert references["llama"] == File("bpe", "8k")
    assert not isinstance(references["llama-complete-seed"], File)


def list_omissions(study, iter_rows):
    """Return the number of rows that `iter_rows` yields for `study`, and what the others lack."""
    evidence = Evidence()
    with closing(study.executor):
        evidence.table("rows", "Rows", iter_rows(StudyResults(study, evidence)))
    (table,) = evidence.tables
    return len(table["rows"]), {entry["rows"]: entry["missing"] for entry in table["omitted"]}


def test_existing_checkpoints_are_listed_as_left_out(project, tmp_path):
    (tmp_path / "mini.toml").write_text(PROFILE + 'checkpoint = "saved/{method}-{seed}"')
    assert list_omissions(open_study(), user_tables.iter_difference_rows) == (
        1,
        {"gru on mine": "a model that is trained here, not existing checkpoints"},
    )


def test_count_tables_give_overlaps_and_list_the_rest_as_left_out(project, tmp_path):
    small_project.write_jsonl(tmp_path / "test.jsonl", TEXTS)
    for name in ("text", "test"):
        CliRunner().invoke(main, ["count", f"{name}.jsonl", "-o", f"{name}.parquet"])
    study = open_study(corpus=["text.parquet"], held_out=["test.parquet"])
    reason = "running text, not counts"
    assert list_omissions(study, user_tables.iter_overlap_rows) == (4, {})
    assert list_omissions(study, user_tables.iter_measure_rows) == (4, {"mine": reason})
    assert list_omissions(study, user_tables.iter_difference_rows) == (
        0,
        {"gru on mine": reason, "5-gram on mine": reason},
    )
