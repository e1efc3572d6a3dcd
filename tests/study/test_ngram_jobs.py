import pytest

from tests import small_project
from tests.texts import RELEASED_RECIPES, count_documents, read_speeches, train_to_size
from tokclaims.data.text import Text
from tokclaims.engine.artifacts import store_artifact
from tokclaims.study.jobs.ngram_scoring import NGramRequest, score_with_ngrams


def test_texts_and_orders_scored_together_are_as_they_would_be_alone(tmp_path):
    training, long, short = (
        Text.store_documents(map(str.encode, texts), tmp_path)
        for texts in (
            read_speeches(0, 6),
            read_speeches(30, 32),
            ["One.", "a <|endoftext|> b", "One."],
        )
    )
    tokeniser = store_artifact(
        train_to_size(RELEASED_RECIPES["bpe"], count_documents(read_speeches(0, 6)), 400), tmp_path
    )
    requests = [NGramRequest(5, long), NGramRequest(3, short), NGramRequest(5, short)]
    together = score_with_ngrams(tokeniser, training, requests)
    assert together == [
        score_with_ngrams(tokeniser, training, [request])[0] for request in requests
    ]
    assert (together[0].in_passages, sum(together[0].raw_bytes)) == (True, long.size)
    assert together[1].raw_bytes == [8, 17]


def test_a_limit_on_the_text_that_is_counted(tmp_path):
    profile = "models.5-gram.train_megabytes = 0.03" + small_project.TOKENISERS_ONLY_PROFILE
    project = small_project.Project(
        tmp_path, "split.held_out_share = 0.3\n" + profile, ["ngram_bits_per_byte"]
    )
    project.run_claims("--corpus=text.jsonl")
    (fields_with_order,) = [
        fields
        for fields in project.read_claim_entry("ngram-bits-per-byte")["basis"]
        if "order" in fields
    ]
    assert fields_with_order == {"order": 5, "counted": pytest.approx(30_000, rel=0.2)}
