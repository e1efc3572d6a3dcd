from collections import Counter
from collections.abc import Sequence

import numpy as np
import pytest

from tests.models.examples import (
    BPE_TOKENISER,
    BYTE_TOKENISER,
    encode_shards,
    generate_documents,
    make_gru_spec,
    make_llama_spec,
)
from tokclaims.errors import InputError
from tokclaims.models.training_rows import DataLoaderState, iter_training_rows


class LazyShards(Sequence):
    """5,000 shards, encoded on access. `loaded` records the accessed indices."""

    def __init__(self, spec, tokeniser):
        self.spec = spec
        self.tokeniser = tokeniser
        self.loaded = []

    def __len__(self):
        return 5000

    def __getitem__(self, index):
        self.loaded.append(index)
        return encode_shards(self.spec, self.tokeniser, [generate_documents(5, seed=index)])[0]


def read_rows(spec, tokeniser, text, seed=0):
    shards = text if isinstance(text, LazyShards) else encode_shards(spec, tokeniser, text)
    return list(iter_training_rows(spec, shards, seed, DataLoaderState()))


def read_chunks(spec, tokeniser, text, seed=0):
    return [tokeniser.decode(row.ids.tolist()) for row in read_rows(spec, tokeniser, text, seed)]


def test_a_text_budget_gives_every_tokeniser_the_same_chunks():
    spec = make_gru_spec()
    expected = read_chunks(spec, BPE_TOKENISER, LazyShards(spec, BPE_TOKENISER))
    assert read_chunks(spec, BYTE_TOKENISER, LazyShards(spec, BYTE_TOKENISER)) == expected
    assert read_chunks(spec, BPE_TOKENISER, LazyShards(spec, BPE_TOKENISER), seed=1) != expected


@pytest.mark.parametrize(
    "text",
    [generate_documents(9), ["猫😀é" * 99], [" " * 200, "a", "\0\n" * 50]],
    ids=["words", "multibyte", "whitespace"],
)
def test_an_epoch_of_chunks_covers_the_text_exactly_once(text):
    spec = make_gru_spec(steps=100, chunk_bytes=16)
    first_epoch = [row for row in read_rows(spec, BYTE_TOKENISER, [text]) if row.epochs <= 1]
    decoded = [BYTE_TOKENISER.decode(row.ids.tolist()) for row in first_epoch]
    assert Counter("".join(decoded)) == Counter("".join(text))
    assert [row.text_bytes for row in first_epoch] == [len(chunk.encode()) for chunk in decoded]
    assert all(row.ids[0] == 0 and 0 < row.text_bytes <= 2 * 16 for row in first_epoch)


def test_a_token_budget_packs_documents_with_an_end_of_text_token_after_each():
    packed = read_rows(
        make_llama_spec(context=4, batch=2, steps=1), BYTE_TOKENISER, [["abcd", "", "xy"]]
    )
    targets = Counter(BYTE_TOKENISER.id_to_token(id_) for row in packed for id_ in row.ids[1:])
    assert targets == Counter([*"abcdxy", "<|endoftext|>", "<|endoftext|>"])
    assert (packed[-1].epochs, sum(row.text_bytes for row in packed)) == (1, 6)


def test_short_text_is_repeated_until_the_budget_is_met_exactly():
    packed = read_rows(make_llama_spec(), BPE_TOKENISER, [["a cat"], [], [""]])
    assert [len(row.ids) for row in packed] == [33] * 32
    assert 31 < packed[-1].epochs <= 32


def test_only_the_shards_that_are_needed_are_loaded_in_an_order_set_by_the_seed():
    bpe_shards = LazyShards(make_llama_spec(), BPE_TOKENISER)
    byte_shards = LazyShards(make_llama_spec(), BYTE_TOKENISER)
    read_rows(make_llama_spec(), BPE_TOKENISER, bpe_shards)
    read_rows(make_llama_spec(), BYTE_TOKENISER, byte_shards)
    assert 1 < len(byte_shards.loaded) < len(bpe_shards.loaded) < 20
    assert (
        bpe_shards.loaded[: len(byte_shards.loaded)]
        == byte_shards.loaded
        != sorted(byte_shards.loaded)
    )


def test_a_corpus_shuffle_cuts_the_shuffled_documents_of_all_shards_into_disjoint_rows():
    text = [generate_documents(6, seed) for seed in range(3)] + [[]]
    spec = make_llama_spec(shuffle="corpus", context=8, steps=200)
    documents = [BPE_TOKENISER.encode(document).ids for shard in text for document in shard]
    expected = []
    for epoch in range(20):
        rng = np.random.default_rng([7, 2, epoch])
        stream = [i for index in rng.permutation(len(documents)) for i in (*documents[index], 0)]
        expected += [stream[9 * row : 9 * row + 9] for row in rng.permutation(len(stream) // 9)]
    rows = read_rows(spec, BPE_TOKENISER, text, seed=7)
    assert [row.ids.tolist() for row in rows] == expected[:800]
    assert rows[-1].epochs == pytest.approx(800 / (len(stream) // 9))
    shards = encode_shards(spec, BPE_TOKENISER, text)
    resumed = iter_training_rows(spec, shards, 7, rows[499].loader_state)
    assert [row.ids.tolist() for row in resumed] == expected[500:800]


@pytest.mark.parametrize("spec", [make_gru_spec(), make_llama_spec()], ids=["text", "tokens"])
def test_rows_resume_from_any_loader_state_without_loading_earlier_shards(spec):
    all_rows = read_rows(spec, BPE_TOKENISER, LazyShards(spec, BPE_TOKENISER))
    for row_count, row in enumerate(all_rows, 1):
        shards = LazyShards(spec, BPE_TOKENISER)
        resumed_rows = list(iter_training_rows(spec, shards, 0, row.loader_state))
        np.testing.assert_equal(
            [tuple(r) for r in resumed_rows], [tuple(r) for r in all_rows[row_count:]]
        )
        assert (
            len(shards.loaded)
            == all_rows[-1].loader_state.shard_visit_index - row.loader_state.shard_visit_index + 1
        )


@pytest.mark.parametrize("text", [[], [[]], [[""], []]])
@pytest.mark.parametrize("shuffle", ["shard", "corpus"])
def test_no_text_is_an_error(text, shuffle):
    with pytest.raises(InputError, match="no text to train on"):
        read_rows(make_llama_spec(shuffle=shuffle), BPE_TOKENISER, text)
