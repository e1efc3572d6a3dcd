"""`tokclaims segment`."""

import json
from pathlib import Path

import pytest

from tests.commands.runner import (
    run_tokclaims,
)
from tests.reference import train_with_library

pytestmark = pytest.mark.usefixtures("corpus_directory")


def test_segment_shows_readable_tokens():
    run_tokclaims("train unigramlm text.jsonl --vocab-size 400 -o out --special-token <|Ġ界|>")
    output = run_tokclaims(["segment", "out", "--text", "<|Ġ界|> the\n😀\x1b"])
    assert output.splitlines()[1].endswith(r"8  │<|Ġ界|>│ the│\n│\xf0│\x9f│\x98│\x80│\x1b│")


@pytest.mark.parametrize("depth", [1, 2])
def test_segment_finds_a_byte_level_decoder_inside_a_sequence(depth):
    content = json.loads(train_with_library("bpe", ["a"], 258).to_str())
    for _ in range(depth):
        content["decoder"] = {
            "type": "Sequence",
            "decoders": [content["decoder"], {"type": "Fuse"}],
        }
    Path("wrapped.json").write_text(json.dumps(content))
    assert run_tokclaims("segment wrapped.json --text 'a ö'").endswith("│a│ │\\xc3│\\xb6│\n")
