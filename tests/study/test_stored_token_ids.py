"""Token ids in the store, and the order in which models are trained from them."""

import json

import numpy as np
import pytest
from tokenizers import Tokenizer

from tests import small_project
from tests.texts import RELEASED_RECIPES, count_documents, read_speeches, train_to_size
from tokclaims.data.text import Text
from tokclaims.engine import pools
from tokclaims.engine.artifacts import store_artifact
from tokclaims.models.token_ids import TokenIds
from tokclaims.study.jobs.neural_training import _MappedShards
from tokclaims.study.jobs.text_encoding import encode_training_text
from tokclaims.tokenisers.trained import TrainedTokeniser

DOCUMENTS = [
    *small_project.get_paragraphs(3, 4),
    "café 猫😀\r\n\n  indented {braces}\0",
    "one<|endoftext|>two<|padding|>",
    " " * 70,
    "{",
    "x" * 700,
]


@pytest.mark.parametrize(
    ("method", "missing_byte"),
    [("bpe", None), ("bpe", "{"), ("topdowncomp", None), ("unigramlm", None)],
)
def test_stored_ids_equal_the_librarys(method, missing_byte, tmp_path):
    trained = train_to_size(RELEASED_RECIPES[method], count_documents(read_speeches(0, 2)), 400)
    content = json.loads(trained.data)
    if missing_byte:
        content["model"]["vocab"]["<absent>"] = content["model"]["vocab"].pop(missing_byte)
    library = Tokenizer.from_str(json.dumps(content))
    tokeniser = store_artifact(TrainedTokeniser(json.dumps(content).encode()), tmp_path)
    text = Text.store_documents(map(str.encode, ["", *DOCUMENTS]), tmp_path)
    stored = store_artifact(encode_training_text(tokeniser, text, None), tmp_path)
    shard = _MappedShards((stored,))[0]
    assert [ids.tolist() for ids in shard] == [library.encode(text).ids for text in DOCUMENTS]
    assert shard.raw_bytes.tolist() == [len(document.encode()) for document in DOCUMENTS]
    assert shard.vocab_size == library.get_vocab_size()


@pytest.mark.parametrize("vocab_size", [65_536, 65_537, 128_000])
def test_the_largest_id_survives_storage(vocab_size):
    ids = np.array([0, vocab_size - 1, 5], np.int32)
    stored = TokenIds(ids, np.array([0, 2, 2, 3]), np.array([4, 1, 9]), vocab_size).to_bytes()
    loaded = [text.tolist() for text in TokenIds.from_buffer(stored + b"checksum")]
    assert loaded == [[0, vocab_size - 1], [], [5]]


def test_each_text_is_encoded_once_and_models_are_trained_seed_by_seed(tmp_path, monkeypatch):
    run_job_batch = pools.run_job_batch
    jobs = []

    def record_batch(batch, _thread_count):
        jobs.extend(batch.values())
        return run_job_batch(batch)

    monkeypatch.setattr(pools, "run_job_batch", record_batch)
    project = small_project.Project(tmp_path, small_project.SMALL_PROFILE, ["search_dominates"])
    project.use_empty_store()
    project.run_claims("--corpus=text.jsonl")
    names = [job.function.__name__ for job in jobs]
    assert names.count("encode_training_text") == names.count("encode_evaluation_text") == 4
    seeds = [job.arguments[-1] for job in jobs if job.function.__name__ == "train_neural_model"]
    assert seeds == [1] * 4 + [2] * 4 + [3] * 4
