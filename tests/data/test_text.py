import pytest

from tokclaims.data.mixing import build_interleaved_shards, take_first_fraction
from tokclaims.data.text import Text


def test_byte_ranges_and_interleaved_shards_contain_each_document_once(tmp_path, monkeypatch):
    for module in ("text", "mixing"):
        monkeypatch.setattr(f"tokclaims.data.{module}.SHARD_BYTES", 300)
    first, second = ([f"{name}{n} " * (1 + n % 9) for n in range(100)] for name in "ab")
    texts = [
        Text.store_documents(map(str.encode, documents), tmp_path) for documents in (first, second)
    ]
    byte_ranges = [
        texts[0].select_byte_range(start, start + 77) for start in range(0, texts[0].size, 77)
    ]
    assert [
        document for byte_range in byte_ranges for document in byte_range.iter_documents()
    ] == first
    shards = [list(shard.iter_documents()) for shard in build_interleaved_shards(texts)]
    assert sorted(document for shard in shards for document in shard) == sorted(first + second)
    assert all({document[0] for document in shard} == {"a", "b"} for shard in shards)


def test_fraction_of_a_text_reports_its_exact_size_and_is_near_the_target(tmp_path):
    documents = ["short " * 9] * 20 + ["é long " * 3000]
    text = Text.store_documents(map(str.encode, documents), tmp_path)
    for fraction in (0.02, 0.1, 0.5, 0.9):
        subset = take_first_fraction(text, fraction)
        assert subset.size == len("".join(subset.iter_documents()).encode())
        assert subset.size == pytest.approx(fraction * text.size, rel=0.2)
