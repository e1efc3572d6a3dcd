"""Existing Hugging Face checkpoints, scored instead of locally trained models."""

from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer

from tokclaims.engine.store import hash_file, hash_key
from tokclaims.errors import InputError
from tokclaims.models.family import require_transformers
from tokclaims.models.networks import Network
lazy from tokclaims.models.transformer import Transformer

# No code, no pickles, and none of the copies for other runtimes that many repositories hold.
CHECKPOINT_FILE_PATTERNS = [
    "config.json",
    "tokenizer*.json",
    "special_tokens_map.json",
    "model*.safetensors*",
]


def load_pretrained(directory: Path) -> tuple[Network, Tokenizer, int]:
    """Return the float32 causal model in `directory`, its tokeniser and its end-of-text id.

    Raise `InputError` if the checkpoint is incomplete, needs its own code or cannot be scored.
    """
    require_transformers()
    transformers: Any = import_module("transformers")
    try:
        tokeniser = Tokenizer.from_file(str(directory / "tokenizer.json"))
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"{directory} has no readable tokenizer.json: {error}") from error
    tokeniser.no_truncation()
    tokeniser.no_padding()
    options = {"local_files_only": True, "trust_remote_code": False}
    try:
        causal_lm, loading_info = transformers.AutoModelForCausalLM.from_pretrained(
            directory,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
            **options,
        )
        fast_tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(directory, **options)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"{directory} is not a causal model in safetensors that loads without code of "
            f"its own: {error}"
        ) from error
    if missing := sorted(loading_info["missing_keys"]):
        raise InputError(f"{directory} lacks {len(missing)} weights, such as {missing[0]}.")
    eos_source = causal_lm.config if fast_tokenizer.eos_token is None else fast_tokenizer
    end_of_text_id = eos_source.eos_token_id
    if not isinstance(end_of_text_id, int):
        raise InputError(f"{directory} names no end-of-text token: set eos_token_id.")

    # Logits for a prefix match only if the model is causal and its output layer is last.
    probe = torch.arange(4)[None]
    with torch.no_grad():
        logits = causal_lm(probe).logits
        model = Transformer(causal_lm).eval()
        prefix_logits = model.output(model.compute_hidden_states(probe[:, :2]))
        if not torch.allclose(prefix_logits, logits[:, :2], rtol=1e-3, atol=1e-3):
            raise InputError(
                f"{directory} cannot be scored: it is not causal, or it changes its logits "
                "after the output layer."
            )
    model.end_of_text_id = end_of_text_id
    return model, tokeniser, end_of_text_id


def hash_checkpoint_files(directory: Path) -> str:
    files = sorted(file for pattern in CHECKPOINT_FILE_PATTERNS for file in directory.glob(pattern))
    return hash_key([(file.name, hash_file(file)) for file in files])
