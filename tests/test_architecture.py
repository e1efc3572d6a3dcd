"""The recipes of docs/architecture.md work, and the layout keeps its rules."""

import json
import re
import shutil

import pytest

from tests import small_project
from tokclaims.engine.versions import PACKAGE_DIRECTORY
from tokclaims.suite import SUITE_DIRECTORY

USES_THE_METHOD = """
import json
from click.testing import CliRunner
from tokclaims.cli import main
from tokclaims.study.released import FILES
from tokclaims.study.retrained import order
from tokclaims.verdicts import *

CLAIM = Claim("toy", "The toy can be used")

@expect(Above("0"))
def test_in_a_study(retrained, check):
    check(retrained.overlap(order("words", 400), order("bpe", 400)))

@reported
def test_in_compare(evidence):
    assert len(FILES) == 20  # it is none of the authors'
    output = CliRunner().invoke(main, "compare text.jsonl --vocab-size 400 --json -o out").stdout
    rows = json.loads(output)["rows"]
    evidence.table("rows", "Rows", [{"name": r["tokeniser"], "rank": r["rank"]} for r in rows])
"""


def run_with_addition(project, section, module, registry, opening):
    """Run the project on a copy of the package, with the section's new module and its one line."""
    manual = (SUITE_DIRECTORY / "docs/architecture.md").read_text("utf-8").split(section)[1]
    source, line = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[:2]
    package = shutil.copytree(PACKAGE_DIRECTORY, project.directory / "source/tokclaims")
    (package / module).write_text(source)
    before, after = (package / registry).read_text().split(opening)
    (package / registry).write_text(before + opening + line + after)
    project.environment |= {"PYTHONPATH": str(package.parent), "TOKCLAIMS_THREADS": "1"}
    process = project.start_claims_process("--corpus=text.jsonl")
    output, _ = process.communicate()
    assert process.returncode == 0, output


def test_a_method_takes_one_module_and_one_line(tmp_path):
    project = small_project.Project(tmp_path, small_project.TOKENISERS_ONLY_PROFILE, only=[])
    (project.suite_directory / "test_toy.py").write_text(USES_THE_METHOD)
    run_with_addition(
        project, "add a method", "tokenisers/words.py", "tokenisers/methods.py", "\nMETHODS = {\n"
    )
    assert 258 / 4 < project.read_claim_entry("toy")["checks"][0]["measured"] < 100
    assert {"name": "Words", "rank": 7} in project.read_table_rows("toy", "rows")
    assert "Ġthe" in dict(
        json.loads((tmp_path / "out/words-400/tokenizer.json").read_bytes())["model"]["vocab"]
    )


def test_a_model_family_takes_one_module_and_one_line(tmp_path):
    profile = (
        small_project.TOKENISERS_ONLY_PROFILE
        + """
        [models.toy]
        architecture = "frequencies"
        weight = 1
        vocab_sizes = [400]
        seeds = [1, 2, 3]
        scoring = { window = 64, stride = 32 }
    """
    )
    project = small_project.Project(tmp_path, profile, ["bottom_up_lower_bpb"])
    run_with_addition(
        project,
        "add a model family",
        "models/frequencies.py",
        "models/families.py",
        "FAMILIES = {\n",
    )
    claim = project.read_claim_entry("bottom-up-lower-bpb")
    assert "a frequency model of 400 parameters" in claim["boundary"]
    scores = project.read_table_rows("bottom-up-lower-bpb", "scores")
    assert len(scores) == 4
    assert all(row["bits_per_byte"] == pytest.approx(row["unigram_model"]) for row in scores)


def test_the_renderer_names_no_claim():
    report = json.loads((SUITE_DIRECTORY / "reports/quick/verdicts.json").read_bytes())
    files = [*PACKAGE_DIRECTORY.glob("report/*.py"), *PACKAGE_DIRECTORY.glob("report/templates/*")]
    source = "".join(path.read_text("utf-8") for path in files)
    assert [claim["id"] for claim in report["claims"] if claim["id"] in source] == []
