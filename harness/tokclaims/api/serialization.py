"""Serialize a trained tokeniser as a directory, a .json file or a .tiktoken file."""

import json
from pathlib import Path

from tokclaims.api.loading import TOKENISER_FILE_NAME
from tokclaims.api.outputs import FileKind, read_json_or_none
from tokclaims.api.tiktoken_files import build_tiktoken_files, list_tiktoken_outputs
from tokclaims.data.pretokens.alphabet import SPECIAL_TOKENS
from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.data.readers.formats import is_tokeniser
from tokclaims.errors import InputError
from tokclaims.tokenisers.recipes import Recipe
lazy from tokclaims.tokenisers.tiktoken_compatibility import check_tiktoken_compatibility

CONFIG_FILE_NAME = "tokenizer_config.json"
_TRANSFORMERS_CONFIG = {
    "tokenizer_class": "PreTrainedTokenizerFast",
    "eos_token": SPECIAL_TOKENS[0],
    "pad_token": SPECIAL_TOKENS[1],
    "clean_up_tokenization_spaces": False,
    "model_input_names": ["input_ids", "attention_mask"],
}


def build_transformers_config(tokeniser_json: bytes) -> bytes:
    user_tokens = json.loads(tokeniser_json)["added_tokens"][len(SPECIAL_TOKENS) :]
    config = _TRANSFORMERS_CONFIG | {
        "additional_special_tokens": [token["content"] for token in user_tokens]
    }
    return json.dumps(config, indent=2).encode()


def build_directory_files(directory: Path, tokeniser_json: bytes) -> dict[Path, bytes]:
    return {
        directory / TOKENISER_FILE_NAME: tokeniser_json,
        directory / CONFIG_FILE_NAME: build_transformers_config(tokeniser_json),
    }


def build_output_files(
    output: Path, tokeniser_json: bytes, pretokeniser_config: PreTokeniserConfig
) -> dict[Path, bytes]:
    if is_directory_output(output):
        return build_directory_files(output, tokeniser_json)
    if is_tiktoken_output(output):
        return build_tiktoken_files(output, tokeniser_json, pretokeniser_config)
    return {output: tokeniser_json}


def is_tiktoken_output(output: Path) -> bool:
    return output.suffix.lower() == ".tiktoken"


def is_directory_output(output: Path) -> bool:
    return output.suffix.lower() not in (".json", ".tiktoken")


def list_outputs(
    output: Path, recipe: Recipe, pretokeniser_config: PreTokeniserConfig
) -> dict[Path, FileKind]:
    """Return the paths that `build_output_files` will write, with the kind of each.

    Raise `InputError` if `output` is a file where a directory is needed, or a .tiktoken file that
    cannot represent `recipe` or `pretokeniser_config`.
    """
    if is_tiktoken_output(output):
        if recipe.search != "bottom-up":
            raise InputError(
                f"--output {output}: tiktoken can only merge pairs, so it would split text into "
                "more tokens than this method does. Write a directory or a .json file, or train "
                "bpe or bottomupll."
            )
        check_tiktoken_compatibility(pretokeniser_config)
        return list_tiktoken_outputs(output)
    if not is_directory_output(output):
        return {output: _TOKENISER_FILE}
    if output.exists() and not output.is_dir():
        raise InputError(
            f"{output} is a file, and would be lost. Give a directory, or a name that ends in "
            ".json or .tiktoken."
        )
    return {output / TOKENISER_FILE_NAME: _TOKENISER_FILE, output / CONFIG_FILE_NAME: _CONFIG_FILE}


def _is_tokeniser_json(path: Path) -> bool:
    # `is_tokeniser` reads only a prefix, which a model's configuration can share.
    match is_tokeniser(path) and read_json_or_none(path):
        case {"model": {"vocab": dict() | list()}}:
            return True
    return False


def _is_unedited_config(path: Path) -> bool:
    match read_json_or_none(path):
        case {"additional_special_tokens": list(), **settings}:
            return settings == _TRANSFORMERS_CONFIG
    return False


_TOKENISER_FILE = FileKind("a tokenizer.json", _is_tokeniser_json)
_CONFIG_FILE = FileKind("an unedited config from tokclaims", _is_unedited_config)
