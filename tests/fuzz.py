"""Fuzzes the pretokeniser and the profile and report readers, with bounds checks in the kernels.

python -m tests.fuzz SECONDS [SEED]
"""

import copy
import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

from fixtures.study import PROFILE_DIRECTORY
from tests.data.test_counts import split_pretokens, split_with_library
from tests.texts import FRAGMENTS, count_documents
from tokclaims.cli.plan import format_plan
from tokclaims.errors import InputError
from tokclaims.study.arguments import Options
from tokclaims.study.requirements import collect_requirements
from tokclaims.study.study_run import StudyRun
from tokclaims.suite import SUITE_DIRECTORY, import_suite_tests
from tokclaims.verdicts.gate import format_gate_markdown, run_gate

TOML_VALUES = [
    "0",
    "-1",
    "1e400",
    "nan",
    "false",
    "true",
    '""',
    '"\\u0000"',
    '"{0}"',
    "[]",
    "{}",
    "[[1]]",
]
TOML_VALUES += ["9" * 400, "9" * 18, "1e308", "0.5", "1979-05-27", '"sotu"']
JSON_VALUES = [None, True, -1, 1.5, 10**400, "", "\ud800", "../x", [], {}, [None], {"id": 1}]


def corrupt_bytes(rng, data):
    index = rng.randrange(len(data))
    return (
        data[:index]
        + rng.choice([b"", rng.randbytes(3), b"[" * 5000])
        + data[index + rng.choice([0, 1, 9, len(data)]) :]
    )


def fuzz_pretokeniser(rng, _):
    def draw_character():
        code_point = rng.randrange(rng.choice([0x80, 0x400, 0x3100, 0x110000]))
        return (
            rng.choice(FRAGMENTS)
            if rng.random() < 0.6 or 0xD800 <= code_point < 0xE000
            else chr(code_point)
        )

    documents = [
        "".join(draw_character() for _ in range(rng.randrange(60)))
        for _ in range(rng.randint(1, 20))
    ]
    pretokens = split_pretokens(documents)
    assert pretokens == split_with_library(documents), documents
    assert sorted(count_documents(documents).counts) == sorted(Counter(pretokens).values()), (
        documents
    )


def fuzz_profile_reader(rng, path):
    lines = rng.choice(sorted(PROFILE_DIRECTORY.glob("*.toml"))).read_text().splitlines()
    for _ in range(rng.randint(1, 2)):
        index = rng.randrange(len(lines))
        lines[index] = rng.choice(
            [lines[index].partition("=")[0] + "= " + rng.choice(TOML_VALUES), "", rng.choice(lines)]
        )
    data = "\n".join(lines).encode()
    path.write_bytes(corrupt_bytes(rng, data) if rng.random() < 0.3 else data)
    with suppress(InputError):
        study = StudyRun(Options(str(path)), PROFILE_DIRECTORY)
        format_plan(study, collect_requirements(import_suite_tests(), study.profile))


def fuzz_report_reader(rng, path, cache={}):  # noqa: B006 (read once)
    name = rng.choice(["verdicts.json", "baseline.json"])
    if name not in cache:
        cache[name] = json.loads((SUITE_DIRECTORY / "reports/quick" / name).read_bytes())
        del cache[name]["claims"][2:]
    node = document = copy.deepcopy(cache[name])
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (node[key] and isinstance(node[key], dict | list) and rng.random() < 0.8):
            break
        node = node[key]
    node[key] = rng.choice(JSON_VALUES)
    if rng.random() < 0.2:
        del node[key]
    data = json.dumps(document).encode()
    path.write_bytes(corrupt_bytes(rng, data) if rng.random() < 0.3 else data)
    with suppress(InputError):
        if name == "baseline.json":
            run_gate(SUITE_DIRECTORY / "reports/quick/verdicts.json", path, [])[1].encode()
        else:
            (run_gate(path, None, [])[1] + format_gate_markdown(path, None, [])).encode()


def run_fuzzers(seeds, directory):
    run_counts = Counter()
    for seed in seeds:
        target = (fuzz_pretokeniser, fuzz_profile_reader, fuzz_report_reader)[seed % 3]
        try:
            target(random.Random(seed), directory / "fuzzed")
        except BaseException as error:
            error.add_note(f"fuzzing {target.__name__} with seed {seed}")
            raise
        run_counts[target.__name__] += 1
    return run_counts


if __name__ == "__main__":
    deadline, first_seed = (
        time.monotonic() + float(sys.argv[1]),
        int(sys.argv[2]) if sys.argv[2:] else 0,
    )
    with tempfile.TemporaryDirectory() as name:
        counter = iter(range(first_seed, sys.maxsize))
        print(
            dict(
                run_fuzzers(
                    iter(lambda: next(counter) if time.monotonic() < deadline else None, None),
                    Path(name),
                )
            )
        )
