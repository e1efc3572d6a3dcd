from functools import partial
from types import SimpleNamespace

import pytest

from tests.upstream import FakeUpstream
from tokclaims.data.sources.authors import get_split, plan_split
from tokclaims.data.sources.benchmarks import read_pairs
from tokclaims.data.sources.catalogue import get_pairs_file, get_released_file
from tokclaims.data.sources.resolver import SourceResolver
from tokclaims.data.sources.windows import get_window, plan_window


@pytest.fixture(autouse=True)
def upstream(tmp_path, monkeypatch):
    """Autouse, so that even a bug in `fetch=False` cannot reach a real host."""
    (tmp_path / "upstream").mkdir()
    with FakeUpstream(tmp_path / "upstream") as server:
        server.skip_waits(monkeypatch)
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def create_client(tmp_path):
    """Return a factory of `SourceResolver`s, bound to each kind of source, that share one cache."""

    def create_client(fetch=False, mirror=None):
        resolver = SourceResolver(tmp_path / "cache", mirror, fetch)

        def get_pairs(benchmark, language):
            path, origin = resolver.resolve_file(get_pairs_file(benchmark, language))
            return read_pairs(benchmark, path), origin

        return SimpleNamespace(
            get_released=lambda *args: resolver.resolve_file(get_released_file(*args)),
            plan_released=lambda *args: resolver.plan_file(get_released_file(*args)),
            get_window=partial(get_window, resolver),
            plan_window=partial(plan_window, resolver),
            get_split=partial(get_split, resolver),
            plan_split=partial(plan_split, resolver),
            get_pairs=get_pairs,
            plan_pairs=lambda *args: resolver.plan_file(get_pairs_file(*args)),
        )

    return create_client
