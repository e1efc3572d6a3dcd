import pytest

from tests.data.files import read_all_documents


@pytest.fixture
def read(tmp_path):
    """Return a function that writes a file in `tmp_path` and returns its documents."""

    def write_and_read(name, content, **options):
        (tmp_path / name).write_bytes(content)
        return read_all_documents(tmp_path / name, **options)

    return write_and_read
