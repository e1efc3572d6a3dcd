import pytest

from tests.commands.runner import DOCUMENTS
from tests.small_project import write_jsonl


@pytest.fixture
def corpus_directory(tmp_path, monkeypatch):
    """Change to a temporary directory that contains only text.jsonl, with `DOCUMENTS`."""
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "text.jsonl", DOCUMENTS)
