"""What all commands share: errors, start-up cost, progress, escaping and the store."""

import os
import pty
import resource
import shlex
import signal
import subprocess
import sys
import termios
from contextlib import redirect_stderr
from pathlib import Path

import pytest
from tokenizers import Tokenizer, models

import tokclaims as api
from fixtures.study import PROFILE_DIRECTORY
from tests.commands.runner import (
    DOCUMENTS,
    run_tokclaims,
)
from tests.reference import train_with_library
from tokclaims.cli import main
from tokclaims.study.arguments import Options
from tokclaims.study.study_run import StudyRun

pytestmark = pytest.mark.usefixtures("corpus_directory")

TRAIN_COMMAND = [
    sys.executable,
    *shlex.split("-m tokclaims train bpe text.jsonl --vocab-size=900 -o t.json"),
]


def list_file_names():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train bpe text.jsonl --vocab-size 257 -o t.json", "258<=x<=1000000"),
        ("train bpe text.jsonl --vocab-size 90000 -o t.json", "gives BPE only"),
        ("train bpe text.jsonl --vocab-size 300 -o text.jsonl", "would be lost"),
        ("train bpe . --vocab-size 300 -o text.jsonl", "would be lost"),
        ("train bpe text.jsonl --vocab-size 300 -o text.jsonl/t.json", "cannot be written"),
        (
            "train bpe text.jsonl --vocab-size 300 -o t.json --seed-vocabulary complete",
            "from the bytes",
        ),
        ("train bpe absent.txt --vocab-size 300 -o t.json", "absent.txt"),
        ("compare text.jsonl --vocab-size 300 90000", "Use more text"),
        ("plan --profile quik", "one of: gpu-short, gpu, large"),
        ("plan --corpus fra=text.jsonl", "the profile's languages are"),
        ("plan --corpus absent", "No such file"),
        ("gate text.jsonl", "text.jsonl"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(command, message):
    before = Path("text.jsonl").read_bytes()
    assert message in run_tokclaims(command, status=2)
    assert (list_file_names(), Path("text.jsonl").read_bytes()) == (["text.jsonl"], before)


def test_a_failed_write_keeps_the_old_file():
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    run_tokclaims("train bpe text.jsonl --vocab-size 300 -o t.json")
    before = Path("t.json").read_bytes()
    result = subprocess.run(
        TRAIN_COMMAND, preexec_fn=limit_file_size, capture_output=True, text=True
    )
    assert result.returncode == 2
    assert result.stderr == "Error: t.json: cannot be written (File too large).\n"
    assert list_file_names() == ["t.json", "text.jsonl"]
    assert Path("t.json").read_bytes() == before


def test_plan_gives_bytes_runs_and_flops():
    output = run_tokclaims("plan --profile paper")
    assert "MB, and only with --fetch" in output
    assert "Models: 94 runs, about 3.30e+21 FLOPs" in output
    assert "To fetch: nothing" in run_tokclaims("plan")


def test_importing_the_cli_loads_no_large_library():
    libraries = {"numpy", "pytest", "pydantic", "tokenizers"}
    code = f"import sys, tokclaims.cli; print({libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_progress_bars_appear_only_on_a_terminal():
    command = "train bpe text.jsonl --vocab-size 300 -o t.json"
    assert run_tokclaims(command).startswith("Wrote t.json")
    controller_descriptor, terminal_descriptor = pty.openpty()
    termios.tcsetwinsize(terminal_descriptor, (24, 80))
    with (
        os.fdopen(controller_descriptor, "rb", buffering=0) as controller,
        os.fdopen(terminal_descriptor, "w") as terminal,
        redirect_stderr(terminal),
    ):
        main(command.split(), standalone_mode=False)
        print("End", file=terminal, flush=True)  # so that the read cannot block
        assert b"Reading" in controller.read(4096)


def test_only_a_first_run_reports_compiling(tmp_path):
    command = [sys.executable, "-m", "tokclaims", "count", "text.jsonl", "-o", "counts.parquet"]
    environment = os.environ | {"TOKCLAIMS_CACHE": str(tmp_path / "empty-store")}
    stderr_outputs = [
        subprocess.run(command, env=environment, capture_output=True).stderr for _ in range(2)
    ]
    assert [stderr.count(b"Compiling") for stderr in stderr_outputs] == [1, 0]


@pytest.mark.parametrize("is_shared", [False, True])
def test_the_store_is_readable_only_by_its_owner(tmp_path, monkeypatch, is_shared):
    store = tmp_path / "store"
    (store / "contents").mkdir(0o755, parents=True)  # as an earlier release left it
    if is_shared:
        (store / "unrelated").mkdir(0o755)
    monkeypatch.setenv("TOKCLAIMS_CACHE", str(store))
    StudyRun(Options(corpus=["text.jsonl"]), PROFILE_DIRECTORY).corpus("eng")
    readable = {path.name for path in [store, *store.rglob("*")] if path.stat().st_mode & 0o077}
    readable -= {path.name for path in store.glob("locks/*")}
    assert readable == ({"store", "unrelated"} if is_shared else set())
    assert list(store.glob("contents/*"))


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("train bpe text.jsonl --vocab-size 300 -o {}.json", 0),
        ("train bpe {}.zip --vocab-size 300 -o t.json", 2),
        ("compare text.jsonl --vocab-size 300 --method bpe -o {}", 0),
        ("measure {}.zip --corpus text.jsonl", 2),
        ("gate {}.zip", 2),
        ("plan --corpus {}.absent", 2),
    ],
)
def test_control_characters_in_file_names_are_escaped(command, status):
    name = "a\x1b]0;title\x07\x9b2J"
    Path(f"{name}.zip").write_text("text")
    output = run_tokclaims(command.format(name), status)
    assert r"a\x1b]0;title\x07\x9b2J" in output
    assert not set(output) & set("\x1b\x07\x9b")


@pytest.mark.parametrize(
    ("name", "escaped_name"),
    [
        ("a\x1b[2J\r\n\tb", r"a\x1b[2J\r\n\tb"),
        pytest.param(
            "a\udcffb",
            r"a\udcffb",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="names must be UTF-8"),
        ),
    ],
)
def test_compare_and_measure_escape_names_and_labels(name, escaped_name):
    train_with_library("bpe", DOCUMENTS[:9], 300).save("good.json")
    Path("good.json").rename(f"{name}.json")
    Path(f"{name}-lossy.json").write_text(Tokenizer(models.WordLevel({"0": 0}, "0")).to_str())
    options = ["--vocab-size=300", "--method=bpe", "--with", f"{name}.json", "-o", name]
    compare_output = run_tokclaims(["compare", f"{name}=text.jsonl", *options])
    measure_output = run_tokclaims(
        ["measure", f"{name}.json", f"{name}-lossy.json", "--corpus", "text.jsonl"], status=2
    )
    (table_path,) = Path(name).glob("*.csv")
    for output in (compare_output, measure_output, table_path.read_bytes().decode()):
        assert escaped_name in output
        assert output.replace("\n", "").isprintable()
    assert len(api.measure(f"{name}.json", "text.jsonl")) == 1
