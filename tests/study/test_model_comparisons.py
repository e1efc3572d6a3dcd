"""The preconditions of a comparison in bits per byte."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from tests import small_project
from tests.texts import RELEASED_RECIPES, count_documents, read_speeches, train_to_size
from tokclaims.analysis.bits_per_byte import BpbComparison
from tokclaims.data.text import Text
from tokclaims.engine.artifacts import store_artifact
from tokclaims.errors import Unavailable
from tokclaims.models.scoring_settings import Scoring
from tokclaims.study.downstream import Arm
from tokclaims.study.jobs.model_results import DocumentScores
from tokclaims.study.jobs.model_scoring import UnigramBaseline, score_text
from tokclaims.study.jobs.ngram_scoring import NGramRequest, score_with_ngrams
from tokclaims.study.jobs.results import IntrinsicMetrics
from tokclaims.study.jobs.text_encoding import encode_evaluation_text
from tokclaims.study.retrained import order
from tokclaims.tokenisers.trained import TrainedTokeniser
from tokclaims.verdicts import Evidence

HEADLINE_CLAIMS = ["search_dominates", "bottom_up_lower_bpb"]
ARMS = [Arm("model", order(method, 400)) for method in ("bpe", "topdowncomp")]


@pytest.mark.parametrize(
    ("settings", "is_judged"),
    [('output_bias = "plain"', False), ("steps = 30\nrate = 0.03", True)],
)
def test_models_are_judged_only_if_they_beat_their_unigram_baseline(settings, is_judged, tmp_path):
    profile = (
        small_project.SMALL_PROFILE.replace("steps = 4\n", "" if is_judged else "steps = 4\n")
        + settings
    )
    project = small_project.Project(tmp_path, profile, HEADLINE_CLAIMS)
    project.run_claims("--corpus=text.jsonl", small_project.STRICT_RULES_OPTION)
    rows = project.read_table_rows("bottom-up-lower-bpb", "scores")
    assert [row["bits_per_byte"] < row["unigram_model"] for row in rows] == [is_judged] * 4
    for claim in project.read_report()["claims"]:
        assert (claim["verdict"] != "Could not test") == is_judged
        assert ("beat their unigram baseline" in claim["boundary"]) != is_judged


def create_fake_results(nats, lossy_indices=((), ()), baseline_nats=9.0):
    """A fake whose `nats` has the shape (arms, seeds, documents), with one byte a document."""

    def get_scores(arm, language):
        index = ARMS.index(arm)
        return [
            DocumentScores(seed.tolist(), [1] * len(seed), False, list(lossy_indices[index]))
            for seed in nats[index]
        ]

    return SimpleNamespace(
        evidence=Evidence(),
        study=SimpleNamespace(profile=SimpleNamespace(trained_models={"model"})),
        get_scores=get_scores,
        bits_per_byte=lambda arm, _: nats[ARMS.index(arm)].mean(axis=1) / np.log(2),
        get_baseline_scores=lambda *_: DocumentScores([baseline_nats], [1], False, []),
    )


def measure_difference(downstream):
    return BpbComparison("bpe", "topdowncomp", "eng", "main", ARMS).compute_measurement(
        downstream, 0.001
    )[0]


def test_one_seed_that_is_worse_than_the_baseline_leaves_the_comparison_untested():
    nats = np.random.default_rng(0).uniform(1, 2, (2, 3, 120))
    nats[1, 2] += 5
    with pytest.raises(Unavailable, match="model on TopDownComp at 400 does not"):
        measure_difference(create_fake_results(nats, baseline_nats=6.0))


def test_documents_that_either_tokeniser_loses_are_left_out_and_counted():
    nats = np.random.default_rng(0).uniform(1, 2, (2, 3, 120))
    nats[0, :, :10] = 0  # as if the first tokeniser dropped these documents whole
    downstream = create_fake_results(nats, [range(10), range(8, 12)])
    expected = measure_difference(create_fake_results(nats[:, :, 12:]))
    assert measure_difference(downstream) == pytest.approx(expected)
    assert {"excluded": 12} in [phrase["fields"] for phrase in downstream.evidence.basis]


def test_both_scorers_mark_the_documents_that_do_not_round_trip(tmp_path):
    content = json.loads(
        train_to_size(RELEASED_RECIPES["bpe"], count_documents(read_speeches(0, 2)), 300).data
    )
    content["model"]["vocab"]["<no brace>"] = content["model"]["vocab"].pop("{")
    tokeniser = store_artifact(TrainedTokeniser(json.dumps(content).encode()), tmp_path)
    documents = ["plain", "a {brace}", "cafe\u0301", "a {brace}", "{"]
    text = Text.store_documents(map(str.encode, documents), tmp_path)
    counts = store_artifact(IntrinsicMetrics(np.ones(300, "<i8").tobytes(), 1, {}, {}), tmp_path)
    scoring = Scoring(window=16, stride=8)
    ids = store_artifact(encode_evaluation_text(tokeniser, text, text.size, None), tmp_path)
    neural = score_text(UnigramBaseline(counts), "cpu", ids, scoring)
    (ngram,) = score_with_ngrams(tokeniser, text, [NGramRequest(3, text)])
    assert neural.lossy_indices == ngram.lossy_indices == [1, 3]  # among distinct documents
