"""A project that runs the suite, small profiles and fake evidence, for end-to-end tests."""

import csv
import io
import json
import os
import random
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner

from tests.fake_catalogue import substitute_catalogue
from tests.texts import (
    DEFAULT_RECIPES,
    RELEASED_RECIPES,
    count_documents,
    read_speeches,
    train_to_size,
)
from tests.upstream import write_fineweb_parquet
from tokclaims.cli import main
from tokclaims.engine.store import get_cache_directory
from tokclaims.study.released import ABLATIONS, FILES
from tokclaims.suite import SUITE_DIRECTORY

LANGUAGES = ["eng", "deu", "spa", "tur", "cmn"]
WINDOW_TEMPLATE = (
    '{{ source = "fineweb-edu", file = "data/late.parquet", skip = {}, documents = {} }}'
)

STRICT_RULES_OPTION = "-pno:tests.relaxed_rules"
PYTEST_ARGUMENTS = "suite", "-q", "--profile=mini.toml"
PYTEST_INI = f"""
[pytest]
pythonpath = {SUITE_DIRECTORY}
addopts = --import-mode=importlib --assert=plain --disable-plugin-autoload -p no:cacheprovider
    -p xdist -p syrupy -p tokclaims.verdicts.plugin -p fixtures.study -p fixtures.evidence
    -p tests.fake_catalogue -p tests.relaxed_rules
"""

TOKENISERS_ONLY_PROFILE = """
extends = "quick"
small_size = 400
large_sizes = [700]
corpus_shares = [0.5, 1]
models.gru = false
"""

SMALL_PROFILE = (
    TOKENISERS_ONLY_PROFILE.replace("models.gru = false\n", "split.held_out_share = 0.3\n")
    + """
[models.gru]
hidden = 8
layers = 1
vocab_sizes = [300]
seeds = [1, 2, 3]
steps = 4
warmup_steps = 0
decay_steps = 0
held_out_kilobytes = 25
"""
)

FULL_PROFILE = f"""
extends = "standard"
small_size = 400
large_sizes = [700]
corpus_shares = [0.5, 1]

[split]
held_out_share = 0.3

[text]
eng = {{ source = "fineweb-edu", file = "data/early.parquet", megabytes = 0.1 }}

[released]
windows = [{WINDOW_TEMPLATE.format(0, 10)}, {WINDOW_TEMPLATE.format(20, 10)}]
full_size = {WINDOW_TEMPLATE.format(30, 30)}

[models]
gru = false

[models.llama]
hidden = 16
layers = 1
intermediate = 32
context = 32
vocab_sizes = [400]
seeds = [1, 2, 3]
steps = 6
warmup_steps = 1
decay_steps = 2
precision = "float32"
scoring = {{ window = 33, stride = 32, precision = "float32" }}
held_out_kilobytes = 25
minimal_pairs = 12

[models.llama-equal-text]
chunk_bytes = 48
context = 64
scoring = {{ window = 33, stride = 32 }}
"""


def get_paragraphs(first, last):
    return [
        line
        for speech in read_speeches(first, last)
        for line in speech.split("\n")
        if len(line) > 80
    ]


def apply_substitution_cipher(texts, language):
    """Return `texts` with their letters permuted by a cipher that `language` seeds."""
    letters = list("abcdefghijklmnopqrstuvwxyz")
    substitutes = [chr(0x4E00 + n) for n in range(26)] if language == "cmn" else letters[:]
    random.Random(language).shuffle(substitutes)
    return [
        text.translate(str.maketrans(dict(zip(letters, substitutes, strict=True))))
        for text in texts
    ]


def write_jsonl(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts), "utf-8")
    return path


def write_csv(path, rows, delimiter=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def get_released_path(directory, method, size):
    name = "bottomupll-exact" if method == "bottomupll" else method
    return directory / "released" / f"{name}-{size}" / "tokenizer.json"


def write_fakes(directory):
    """Write fakes of upstream's files to `directory`, laid out as a mirror."""
    write_fineweb_parquet(directory / "fineweb-edu/data/early.parquet", get_paragraphs(0, 20))
    write_fineweb_parquet(directory / "fineweb-edu/data/late.parquet", get_paragraphs(20, 26))
    pretokens = count_documents(get_paragraphs(0, 20))
    sizes = {"8k": 400, "32k": 600, "128k": 900, "multi-128k": 800}
    for file in FILES:
        (path := get_released_path(directory, file.method, file.size)).parent.mkdir(parents=True)
        path.write_bytes(
            train_to_size(RELEASED_RECIPES[file.method], pretokens, sizes[file.size]).data
        )
    for file in ABLATIONS:
        method, ablation = file.method, file.ablation
        (path := get_released_path(directory, f"{method}_{ablation}", "128k")).parent.mkdir()
        recipe = (
            DEFAULT_RECIPES[method]
            if ablation == "sentencepiece"
            else replace(RELEASED_RECIPES[method], rate="25")
        )
        path.write_bytes(train_to_size(recipe, pretokens, sizes["128k"]).data)
    sentences = [text[:40] for text in get_paragraphs(26, 28)[:30]]
    pairs = [
        {"sen": s, "wrong_sen": s[::-1], "phenomenon": f"p{n % 3}"} for n, s in enumerate(sentences)
    ]
    for language in LANGUAGES[:4]:
        write_csv(directory / "multiblimp" / language / "data.tsv", pairs, "\t")


class Project:
    """A directory with `profile` as mini.toml, a text.jsonl, and links to the claims in `only`."""

    def __init__(self, directory, profile, only=None, **environment):
        self.directory = Path(directory)
        self.environment = environment
        self.suite_directory = self.directory / "suite"
        self.suite_directory.mkdir()
        for path in SUITE_DIRECTORY.glob("claims/test_*.py"):
            if only is None or path.stem.removeprefix("test_") in only:
                (self.suite_directory / path.name).symlink_to(path)
        (directory / "pytest.ini").write_text(PYTEST_INI)
        (directory / "mini.toml").write_text(profile)
        write_jsonl(directory / "text.jsonl", get_paragraphs(0, 12))

    def use_empty_store(self):
        """Switch to a new store that shares only compiled kernels with other tests."""
        (store := self.directory / "store").mkdir()
        for name in ("kernels", "characters"):
            (store / name).symlink_to(get_cache_directory() / name)
        self.environment["TOKCLAIMS_CACHE"] = str(store)

    def run_claims(self, *arguments, status=0):
        """Run the suite in this process, assert its exit `status`, and return its output."""
        output = io.StringIO()
        for name in [name for name in sys.modules if name.partition(".")[0] == "suite"]:
            del sys.modules[name]
        with (
            mock.patch.dict(os.environ, self.environment, TOKCLAIMS_THREADS="1"),
            mock.patch.object(sys, "path", sys.path[:]),
            chdir(self.directory),
            redirect_stdout(output),
            redirect_stderr(output),
        ):
            exit_status = pytest.main([*PYTEST_ARGUMENTS, *arguments])
        assert exit_status == status, output.getvalue()
        return output.getvalue()

    def start_claims_process(self, *arguments, **options):
        """Start the suite in a subprocess, with a pool of two workers."""
        return subprocess.Popen(
            [sys.executable, "-m", "pytest", *PYTEST_ARGUMENTS, *arguments],
            cwd=self.directory,
            env=os.environ | {"TOKCLAIMS_THREADS": "2"} | self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def run_fetch(self, *options, status=0):
        with chdir(self.directory), substitute_catalogue(self.environment):
            arguments = ["fetch", "--profile=mini.toml", *options]
            result = CliRunner().invoke(main, arguments, env=self.environment)
        assert result.exit_code == status, result.output
        return result.output

    def run_gate(self, *options, status=0):
        result = CliRunner().invoke(main, ["gate", str(self.report_path), *options])
        assert result.exit_code == status, result.output
        return result.output

    def find_job_artifacts(self):
        return {path.name: path for path in self.directory.glob("store/work/*/[!.]*")}

    @property
    def report_path(self):
        (path,) = self.directory.glob("reports/*/verdicts.json")
        return path

    def read_report(self):
        return json.loads(self.report_path.read_bytes())

    def read_claim_entry(self, name):
        return next(claim for claim in self.read_report()["claims"] if claim["id"] == name)

    def read_table_rows(self, claim, name):
        return next(
            table["rows"]
            for table in self.read_claim_entry(claim)["tables"]
            if table["name"] == name
        )

    def read_report_files(self):
        return {
            str(p.relative_to(self.directory)): p.read_bytes()
            for p in self.directory.glob("reports/**/*")
            if p.is_file() and p.suffix != ".stale"
        }
