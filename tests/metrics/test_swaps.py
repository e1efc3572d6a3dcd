"""Swaps on toy vocabularies, against counts worked by hand."""

import json
import math

import numpy as np
import pytest
from tokenizers import models

from tests.reference import ALPHABET, SPECIAL_TOKENS, build_library_tokeniser
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.data.text import Text
from tokclaims.engine.artifacts import store_artifact
from tokclaims.metrics.swaps import apply_swaps, plan_swaps
from tokclaims.metrics.token_counts import PretokenCache
from tokclaims.study.jobs.swapping import count_alternate_documents, measure_swap_curve
from tokclaims.tokenisers.export import unigram_file
from tokclaims.tokenisers.tokeniser_file import TokeniserFile
from tokclaims.tokenisers.trained import TrainedTokeniser

# Ids 2 to 5 are these pieces. The bytes come last, as in the authors' UnigramLM file.
PIECES = [b"xy", b"zz", b"ca", b"qq", *(bytes([byte]) for byte in range(256))]
TOP_DOWN = unigram_file(PIECES, np.full(len(PIECES), -1.0))
# Tokens saved: "ab" 5 x 1, "dog" 3 x 2, "cat" 5 x 1, "up" 1 x 1. The last has 17 bytes.
SELECTION = {b"cat": 5, b"dog": 3, b"ab": 5, b"up": 1, b"ca": 9, b"k" * 17: 2}
SELECTION_TOKEN_COUNT = 5 * 2 + 3 * 3 + 5 * 2 + 2 + 9 + 2 * 17


def plan_toy_swaps(max_count):
    cache = PretokenCache(PretokenCounts.from_dict(SELECTION))
    return plan_swaps(TokeniserFile(TOP_DOWN, "toy"), cache, max_count)


def test_the_best_pretokens_replace_the_last_unused_entries():
    swaps = plan_toy_swaps(10)  # only three entries are unused: "ca" is used, and bytes stay
    assert [swap[:2] for swap in swaps] == [(5, "dog"), (3, "ab"), (2, "cat")]
    assert plan_toy_swaps(1) == swaps[:1]


@pytest.mark.parametrize(
    ("has_probabilities", "score"), [(False, -1), (True, math.log(3 / SELECTION_TOKEN_COUNT))]
)
def test_a_swap_changes_one_entry_and_its_score(has_probabilities, score):
    expected = json.loads(TOP_DOWN)
    expected["model"]["vocab"][5] = ["dog", score]
    assert json.loads(apply_swaps(TOP_DOWN, plan_toy_swaps(1), has_probabilities)) == expected


def test_the_curve_counts_other_text_and_the_control_loses_nothing(tmp_path):
    tokens = [*SPECIAL_TOKENS, *sorted(ALPHABET), "ab", "qq"]
    model = models.BPE(dict(zip(tokens, range(260), strict=True)), [("a", "b"), ("q", "q")])
    bottom_up = build_library_tokeniser(model).to_str().encode()
    test = {b"dog": 10, b"dogs": 1, b"qq": 4, b"ab": 7, b"cat": 100}
    files = [store_artifact(TrainedTokeniser(data), tmp_path) for data in (TOP_DOWN, bottom_up)]
    counts = [
        store_artifact(PretokenCounts.from_dict(text).to_bytes(), tmp_path)
        for text in (SELECTION, test)
    ]
    curve = measure_swap_curve(*files, *counts, False, (1, 2, 50))
    assert curve.swap_counts == [0, 1, 2, 3]
    # "dog" saves 2 tokens in "dog" and in "dogs", but "qq" is now two tokens. Then "ab" and "cat".
    assert curve.top_down_tokens == [252, 252 - 22 + 4, 234 - 7, 227 - 100]
    # Its own best pretokens are "cat" (5 x 2), "ca" (9 x 1) and "dog" (3 x 2), as whole pretokens.
    assert curve.bottom_up_tokens == [345, 345 - 200, 145, 145 - 20]


def test_documents_alternate_across_shards(tmp_path):
    shards = [[b"a", b"b", b"c"], [b"d", b"a"]]
    text = sum((Text.store_documents(documents, tmp_path) for documents in shards), Text())
    even, odd = (
        PretokenCounts.from_bytes(count_alternate_documents(text, index)).as_dict()
        for index in (0, 1)
    )
    assert (even, odd) == ({b"a": 2, b"c": 1}, {b"b": 1, b"d": 1})
