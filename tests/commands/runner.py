"""The corpus and helpers that the tests of the commands share."""

import json

from click.testing import CliRunner
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from tests.small_project import get_paragraphs
from tokclaims.api.progress import COMPILING_MESSAGE
from tokclaims.cli import main

DOCUMENTS = [*get_paragraphs(0, 24), "Cafe\u0301 {世界}\r\n\n<|endoftext|> \0 end"]


def run_tokclaims(command, status=0):
    """Run `command` in-process, check its exit `status`, and return its stdout and stderr."""
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output.replace(COMPILING_MESSAGE + "\n", "")


def run_json_command(command):
    return json.loads(run_tokclaims(f"{command} --json"))


def measure_files(*paths):
    """Return the rows of `tokclaims measure` for `paths`, on text.jsonl."""
    return run_json_command(f"measure {' '.join(paths)} --corpus text.jsonl")


def train_wordpiece():
    """Return a tokeniser that lowercases, and so is not lossless."""
    tokeniser = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokeniser.normalizer = normalizers.BertNormalizer()
    tokeniser.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.WordPieceTrainer(
        vocab_size=300, special_tokens=["[UNK]"], show_progress=False
    )
    tokeniser.train_from_iterator(DOCUMENTS[:50], trainer)
    return tokeniser
