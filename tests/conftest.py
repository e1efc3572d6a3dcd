import gc
import os
from contextlib import suppress

import pytest
from hypothesis import settings

os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")  # read when numba is first imported
# xdist already uses every core, and idle library threads would spin on them.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
gc.set_threshold(200_000)  # imports and kernel compilation create many long-lived objects
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

PRIORITY = pytest.StashKey[int]()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Group tests that share an expensive fixture onto one xdist worker.

    One worker starts by compiling the kernels, while the other takes tests that need none.
    """
    priority_order = ["full_study", "verdicts", "models", "sources", "report"]
    for item in items:
        uses_full_study = "full_study" in item.fixturenames
        item.add_marker(
            pytest.mark.xdist_group("full_study" if uses_full_study else item.path.stem)
        )
        group = "full_study" if uses_full_study else item.path.parent.name
        item.stash[PRIORITY] = (
            priority_order.index(group) if group in priority_order else len(priority_order)
        )
    items.sort(key=lambda item: item.stash[PRIORITY])


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Freeze live objects, so that nested pytest runs do not scan torch's objects for garbage."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def isolated_store(tmp_path_factory, pytestconfig):
    """Isolate tests from the user's store and mirror.

    xdist's workers share the store. Compiled kernels, which are keyed by their source, are kept in
    pytest's cache directory for later runs; `--cache-clear` deletes them.
    """
    base_directory = tmp_path_factory.getbasetemp()
    store = (
        base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory
    ) / "store"
    store.mkdir(exist_ok=True)
    if cache := getattr(pytestconfig, "cache", None):
        with suppress(FileExistsError):
            (store / "kernels").symlink_to(cache.mkdir("kernels"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKCLAIMS_CACHE", str(store))
        patch.delenv("TOKCLAIMS_MIRROR", raising=False)
        patch.delenv("CI", raising=False)  # with CI=true, a run without a baseline fails
        yield


@pytest.fixture
def in_process_jobs(monkeypatch):
    monkeypatch.setenv("TOKCLAIMS_THREADS", "1")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")


@pytest.fixture(scope="session")
def fakes_directory(tmp_path_factory, isolated_store):
    """A mirror of fake evidence. A test that modifies it must copy it first."""
    from tests import small_project

    directory = tmp_path_factory.mktemp("fakes")
    small_project.write_fakes(directory)
    return directory


@pytest.fixture(scope="session")
def full_study(tmp_path_factory, fakes_directory):
    """Run every claim on a scaled-down `standard`, with fakes from a loopback server.

    BLiMP and ZhoBLiMP are absent, because no fake has their published digests.
    """
    from tests import small_project
    from tests.upstream import FakeUpstream

    directory = tmp_path_factory.mktemp("project")
    with FakeUpstream(fakes_directory) as upstream:
        project = small_project.Project(
            directory, small_project.FULL_PROFILE, **upstream.environment
        )
        project.mirror_directory, project.options = fakes_directory, []
        for language in small_project.LANGUAGES[1:]:
            texts = small_project.apply_substitution_cipher(
                small_project.get_paragraphs(0, 10), language
            )
            small_project.write_jsonl(directory / f"{language}.jsonl", texts)
            project.options += ["--corpus", f"{language}={language}.jsonl"]
        project.fetch_output = project.run_fetch(*project.options, status=2)
    project.output = project.run_claims(*project.options, "--accept", "--snapshot-update")
    return project
