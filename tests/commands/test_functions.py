"""The Python API, and the examples in docs/your-tokeniser.md."""

import re
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from tokenizers import Tokenizer

import tokclaims as api
from tests.commands.runner import DOCUMENTS, run_json_command, run_tokclaims
from tests.reference import count_tokens_with_library
from tests.small_project import write_jsonl
from tests.texts import HINDI, read_speeches
from tokclaims.suite import SUITE_DIRECTORY

pytestmark = pytest.mark.usefixtures("corpus_directory")


def test_importing_the_package_loads_no_large_library():
    code = "import sys, tokclaims; print({'numpy', 'torch', 'tokenizers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_every_corpus_type_trains_the_same_tokeniser_as_the_command(tmp_path, monkeypatch):
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    run_tokclaims("train unigramlm text.jsonl --vocab-size 400 --pattern gpt4 -o t.json")
    database = sqlite3.connect(":memory:")  # readable only from the thread that opened it
    database.execute("create table documents (text)")
    database.executemany(
        "insert into documents values (?)", [[text] for text in [*DOCUMENTS, None]]
    )
    rows = (text for (text,) in database.execute("select * from documents"))
    for corpus in (
        "text.jsonl",
        Path("text.jsonl"),
        [Path("text.jsonl")],
        DOCUMENTS,
        pd.Series(DOCUMENTS),
        rows,
    ):
        tokeniser = api.train(corpus, "unigramlm", vocab_size=400, pattern="gpt4")
        assert tokeniser.to_str() == Tokenizer.from_file("t.json").to_str()
    assert not list(temporary_directory.iterdir())


@pytest.mark.parametrize(
    ("corpus", "options", "cause"),
    [
        (["text.jsonl"], {}, "Give them as Paths"),
        ("Some text.\nMore text.", {}, "list of documents"),
        ("absent.txt", {}, "absent.txt"),
        (pd.DataFrame({"text": DOCUMENTS}), {}, "one column"),
        (["a", {"text": "b"}], {}, "Document 2 is a dict"),
        (["a\ud800"], {}, "surrogate"),
        (iter([]), {}, "no text"),
        (DOCUMENTS, {"target": "tokenizers-2"}, "Unknown target"),
        (DOCUMENTS, {"method": "wordpiece"}, "Give one of bpe"),
        (DOCUMENTS, {"vocab_size": 258, "special_tokens": ["<s>"]}, "Ask for 259"),
    ],
)
def test_bad_input_raises_input_error_with_its_cause(corpus, options, cause):
    with pytest.raises(api.InputError, match=cause):
        api.train(corpus, **{"vocab_size": 300} | options)


def test_compare_returns_the_commands_rows_and_writes_nothing_by_default():
    frame = api.compare(iter(DOCUMENTS), [300, 400], methods=["bpe", "topdowncomp"])
    assert [path.name for path in Path().iterdir()] == ["text.jsonl"]
    command = "compare text.jsonl --vocab-size 300 400 --method bpe --method topdowncomp"
    result = run_json_command(command)
    for key in ("tokeniser", "size", "tokens", "rank", "ngram_bits_per_byte", "pick"):
        assert frame[key].tolist() == [row[key] for row in result["rows"]]
    assert frame.attrs["held_out_digest"] == result["held_out_digest"]


def test_measure_takes_tokenisers_in_memory_and_reads_an_iterator_once():
    tokenisers = {
        pattern: api.train(DOCUMENTS, vocab_size=400, pattern=pattern)
        for pattern in ("gpt2", "o200k")
    }
    frame = api.measure(tokenisers, iter(DOCUMENTS))
    expected = {
        name: count_tokens_with_library(tokeniser, DOCUMENTS).total()
        for name, tokeniser in tokenisers.items()
    }
    assert frame.set_index("tokeniser")["tokens"].to_dict() == expected
    assert api.measure(tokenisers["gpt2"], "text.jsonl")["size"].tolist() == [400]


def test_a_tilde_in_any_path_is_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_jsonl(Path("test.jsonl"), ["Text that is held out."])
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    api.train("~/text.jsonl", vocab_size=300, output="~/mine")
    api.train([Path("~/text.jsonl")], vocab_size=300, output=Path("~/mine.tiktoken"))
    run_tokclaims("train bpe ../text.jsonl --vocab-size 300 --output=~/mine.json")
    assert api.load_tiktoken("~/mine.tiktoken").n_vocab == 300
    assert api.measure(["~/mine", Path("~/mine.json")], "~/text.jsonl")["tokens"].nunique() == 1
    paths = {"held_out": {"en": "~/test.jsonl"}, "others": "~/mine", "output": "~/compared"}
    assert len(api.compare({"en": "~/text.jsonl"}, 300, methods="bpe", **paths)) == 2
    assert (tmp_path / "compared/bpe-300/tokenizer.json").is_file()
    assert not list(Path().iterdir())
    api.train(DOCUMENTS, vocab_size=300, output="~draft.json")
    assert Path("~draft.json").is_file()


def test_the_tokeniser_tutorial_runs_as_written(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    for name in ("prose", "code"):
        Path("mine", name).mkdir(parents=True)
    write_jsonl(Path("mine/prose/speeches.jsonl"), read_speeches(0, 4))
    Path("mine/prose/hindi.txt").write_text(HINDI * 9, "utf-8")
    for path in sorted(SUITE_DIRECTORY.glob("harness/tokclaims/data/*.py"))[:6]:
        Path("mine/code", path.name).write_bytes(path.read_bytes())
    page = (SUITE_DIRECTORY / "docs/your-tokeniser.md").read_text("utf-8")
    page = page.replace("000", "00")  # vocabulary sizes that this small corpus can fill
    namespace = {}
    blocks = re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL)
    for language, block in blocks:
        if language == "python":
            exec(block, namespace)
        else:
            for line in block.replace("\\\n", "").splitlines():
                run_tokclaims(line.removeprefix("tokclaims "))
    assert len(blocks) >= 5
    assert namespace["batch"]["input_ids"][1][-1] == namespace["chat"].pad_token_id == 1
    assert namespace["batch"]["input_ids"][0][0] == 2
    assert namespace["tokeniser"].encode(HINDI).ids == namespace["chat"](HINDI)["input_ids"]
    assert namespace["encoding"].encode(HINDI) == api.load_tiktoken("mine.tiktoken").encode(HINDI)
