"""--skip-bad skips records. It never discards a file, and is not suggested where it would."""

import pytest

from tests.data.files import encode_jsonl, read_all_documents
from tokclaims.errors import InputError

UNREADABLE_FILES = {
    "no_counts.jsonl": (encode_jsonl(["a", "b"]), {"count_column": "n"}),
    "no_text.jsonl": (encode_jsonl(["a", "b"], "body"), {}),
    "prose.jsonl": (b"One line.\nAnother line.\n", {}),
    "cp1251.txt": ("Паром\n\nуходит\n".encode("cp1251"), {}),
}


@pytest.mark.parametrize("name", UNREADABLE_FILES)
def test_a_file_of_bad_records_is_never_skipped(tmp_path, name):
    content, options = UNREADABLE_FILES[name]
    (tmp_path / "a.csv").write_text("text,n\na,2\n")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}, line 1") as error:
        read_all_documents(tmp_path / name, **options)
    assert "--skip-bad" not in str(error.value)
    with pytest.raises(InputError, match=f"Every record was skipped.*{name}, line 1"):
        read_all_documents(tmp_path / name, tmp_path / "a.csv", skip_bad=True, **options)


def test_skipping_is_suggested_only_if_it_keeps_most_records(read):
    with pytest.raises(InputError, match="--skip-bad"):
        read("a.txt", b"caf\xe9\n" + b"tea\n" * 50)
    with pytest.raises(InputError, match="--encoding") as error:
        read("a.txt", b"tea\n" + b"caf\xe9\n" * 50)
    assert "--skip-bad" not in str(error.value)
