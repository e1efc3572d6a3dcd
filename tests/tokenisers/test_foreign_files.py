"""Files of each kind that `tokenizers` writes keep their splits when their ids are renumbered."""

import pytest
from tokenizers import Tokenizer

from tests.library_tokenisers import TRAINERS
from tests.small_project import get_paragraphs
from tokclaims.tokenisers.foreign_files import list_byte_level_entries, renumber_tokens
from tokclaims.tokenisers.tokeniser_file import TokeniserFile


@pytest.mark.parametrize(
    ("kind", "added_count"), [("byte-level", 0), ("metaspace", 1), ("wordpiece", 1)]
)
def test_renumbering_keeps_the_splits_and_frees_id_0(kind, added_count):
    original = TRAINERS[kind](get_paragraphs(0, 2), 400)
    texts = [*get_paragraphs(2, 3), "<s>Struck out!</s> [PAD] <unk> é 中"]
    expected = [
        list(map(original.id_to_token, encoding.ids))
        for encoding in original.encode_batch(texts, add_special_tokens=False)
    ]
    original.enable_padding(length=600)
    original.enable_truncation(5)
    renumbered = Tokenizer.from_buffer(renumber_tokens(original.to_str().encode()))
    ids = [encoding.ids for encoding in renumbered.encode_batch(texts)]
    assert [list(map(renumbered.id_to_token, row)) for row in ids] == expected
    assert min(map(min, ids)) > 0
    vocab_size = original.get_vocab_size() + added_count
    assert sorted(renumbered.get_vocab().values()) == list(range(vocab_size))


@pytest.mark.parametrize("kind", TRAINERS)
def test_entries_are_spelt_as_in_a_byte_level_vocabulary(kind):
    data = TRAINERS[kind](get_paragraphs(0, 2), 400).to_str().encode()
    entries = list_byte_level_entries(TokeniserFile(data, kind))
    assert {"Ġthe", "Ġof", "s"} <= set(entries)
    assert not [entry for entry in entries if "▁" in entry or "##" in entry]
