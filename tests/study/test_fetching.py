"""`--fetch` on a miniature of `replication`, against the loopback stand-in."""

import math
import shutil
from functools import partial

import pytest

from tests import small_project
from tests.upstream import FAKE_HF_TOKEN, FakeUpstream
from tokclaims.data.sources.hub_models import locate_checkpoint
from tokclaims.errors import FetchError

PROFILE = f"""
{small_project.TOKENISERS_ONLY_PROFILE}
text.eng = {{ source = "fineweb-edu", file = "data/early.parquet", megabytes = 0.1 }}
released.windows = [
    {small_project.WINDOW_TEMPLATE.format(0, 10)},
    {small_project.WINDOW_TEMPLATE.format(20, 10)},
]
"""


@pytest.fixture
def upstream(fakes_directory, tmp_path, monkeypatch):
    with FakeUpstream(shutil.copytree(fakes_directory, tmp_path / "served")) as server:
        server.skip_waits(monkeypatch)
        yield server


@pytest.fixture
def project(upstream, tmp_path):
    project = small_project.Project(tmp_path, PROFILE, ["table1"], **upstream.environment)
    project.use_empty_store()
    return project


def get_last_line(output):
    return output.strip().splitlines()[-1]


def test_outages_and_a_rate_limit_are_survived_and_only_the_hub_gets_the_token(project, upstream):
    upstream.start_outage(30)
    outage, limit = partial(upstream.start_outage, 30), partial(upstream.limit_rate, 300)
    upstream.injected_failures += [limit, *[None] * 25, outage, None, None, limit]
    project.run_claims("--fetch")
    assert upstream.injected_failures == []
    assert sum(reply.status == 429 for reply in upstream.responses) == 2, "it waits as it is told"
    outcomes = [check["outcome"] for check in project.read_claim_entry("table1")["checks"]]
    assert len(outcomes) == 96
    assert "untested" not in outcomes
    assert {(reply.host, reply.authorisation) for reply in upstream.responses} == {
        ("hub", f"Bearer {FAKE_HF_TOKEN}"),
        ("storage", None),
        ("github", None),
    }
    upstream.responses.clear()
    project.run_claims("--fetch")
    assert upstream.responses == []


@pytest.mark.parametrize("options", [[], ["-n2"]])
def test_dead_hosts_fail_the_run_within_a_minute_and_keep_the_report(project, upstream, options):
    project.run_claims()
    before = project.read_report_files()
    upstream.start_outage(math.inf)
    output = project.run_claims("--fetch", *options, status=4)
    assert "Hugging Face: RemoteProtocolError; GitHub: RemoteProtocolError" in get_last_line(output)
    assert 30 < upstream.clock() < 40
    assert project.read_report_files() == before


def test_one_message_lists_all_that_is_missing_before_any_work(project, upstream):
    for method in ("bpe", "unigramlm"):
        small_project.get_released_path(upstream.directory, method, "32k").unlink()
    (project.directory / "mini.toml").write_text(PROFILE.replace("skip = 20", "skip = 9000"))
    output = project.run_claims("--fetch", status=4)
    rows = len(small_project.get_paragraphs(20, 26))
    assert sorted(line.strip() for line in output.splitlines() if line.startswith("  ")) == [
        f"fineweb-edu/data/late.parquet (it has {rows} documents, and a window needs 9,010)",
        "released/bpe-32k/tokenizer.json (GitHub: HTTP 404)",
        "released/unigramlm-32k/tokenizer.json (GitHub: HTTP 404)",
    ]
    assert {reply.body_bytes for reply in upstream.responses if reply.host == "github"} <= {0, 1}
    assert project.find_job_artifacts() == {}


def test_what_can_be_had_is_stored_for_a_run_without_fetch(project, upstream):
    small_project.get_released_path(upstream.directory, "bpe", "32k").unlink()
    assert "bpe-32k" in project.run_fetch(status=2)
    upstream.start_outage(math.inf)
    project.run_claims()
    untested = [
        c["id"] for c in project.read_claim_entry("table1")["checks"] if c["outcome"] == "untested"
    ]
    assert len(untested) == 8
    assert all("BPE" in name and "32k" in name for name in untested)


def test_a_failure_after_the_first_look_fails_the_run_too(project, upstream):
    upstream.injected_failures += [None] * 24 + [partial(upstream.start_outage, math.inf)]
    assert "Fetching failed" in get_last_line(project.run_claims("--fetch", status=4))
    assert 300 < upstream.clock() < 800
    assert project.read_report_files() == {}


def test_absent_checkpoints_are_listed_before_any_work(upstream, tmp_path):
    profile = small_project.SMALL_PROFILE + 'checkpoint = "someone/{method}-{seed}"'
    project = small_project.Project(tmp_path, profile, ["search_dominates"], **upstream.environment)
    project.use_empty_store()
    output = project.run_claims("--fetch", status=4)
    assert sorted(line.strip() for line in output.splitlines() if line.startswith("  ")) == [
        f"someone/{method}-{seed}/config.json (Hugging Face: HTTP 404)"
        for method in ("bottomupll", "bpe", "topdowncomp", "unigramlm")
        for seed in (1, 2, 3)
    ]
    assert project.find_job_artifacts() == {}


def test_a_checkpoint_from_a_dead_host_marks_it_as_down(upstream, tmp_path, monkeypatch):
    for name, value in upstream.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    with pytest.raises(FetchError, match="HTTP 404") as absent:
        locate_checkpoint("someone/model", None, ["config.json"], download=True)
    upstream.start_outage(math.inf)
    with pytest.raises(FetchError) as down:
        locate_checkpoint("someone/model", None, ["config.json"], download=True)
    assert (absent.value.host_is_down, down.value.host_is_down) == (False, True)
