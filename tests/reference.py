"""The `tokenizers` library, configured as the paper describes, as a reference implementation."""

import re
from collections import Counter

import numpy as np
import scipy.stats
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

SPECIAL_TOKENS = ["<|endoftext|>", "<|padding|>"]
ALPHABET = pre_tokenizers.ByteLevel.alphabet()


def build_library_tokeniser(model, pattern=None, special=SPECIAL_TOKENS):
    tokeniser = Tokenizer(model)
    tokeniser.normalizer = normalizers.NFC()
    tokeniser.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    if pattern:
        byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        split = pre_tokenizers.Split(Regex(pattern), "isolated")
        tokeniser.pre_tokenizer = pre_tokenizers.Sequence([split, byte_level])
    tokeniser.decoder = decoders.ByteLevel()
    tokeniser.add_special_tokens(special)
    return tokeniser


def train_with_library(
    model, documents, size, alphabet=ALPHABET, pattern=None, special=SPECIAL_TOKENS
):
    options = {
        "vocab_size": size,
        "special_tokens": special,
        "initial_alphabet": alphabet,
        "show_progress": False,
    }
    if model == "bpe":
        tokeniser, trainer = (
            build_library_tokeniser(models.BPE(), pattern, special),
            trainers.BpeTrainer(min_frequency=2, **options),
        )
    else:
        tokeniser = build_library_tokeniser(models.Unigram())
        trainer = trainers.UnigramTrainer(shrinking_factor=0.9, **options)
    tokeniser.train_from_iterator(documents, trainer)
    return tokeniser


def pretokenise_with_library(document):
    """Split `document` at special tokens, then normalise and pre-tokenise the other parts."""
    parts = re.split(r"(<\|endoftext\|>|<\|padding\|>)", document)
    splitter, nfc = pre_tokenizers.ByteLevel(add_prefix_space=False), normalizers.NFC()
    return [
        pretoken
        for part in parts
        for pretoken, _ in (
            [(part, 0)]
            if part in SPECIAL_TOKENS
            else splitter.pre_tokenize_str(nfc.normalize_str(part))
        )
    ]


def split_at_special_tokens(document, special):
    """Remove the `special` tokens, whose text the library's trainers would otherwise learn."""
    return re.split("|".join(map(re.escape, sorted(special, key=len, reverse=True))), document)


def count_tokens_with_library(tokeniser, documents):
    encodings = tokeniser.encode_batch(documents, add_special_tokens=False)
    return Counter(token for encoding in encodings for token in encoding.ids)


def compute_metrics_with_library(tokeniser, documents):
    counts = np.array(
        sorted(count_tokens_with_library(tokeniser, documents).values(), reverse=True)
    )
    size, vocabulary = len("".join(documents).encode()), tokeniser.get_vocab()
    entropy, scaled_token_count = (
        scipy.stats.entropy(counts, base=2),
        counts.sum() * 228_957_000 / size,
    )
    slope = np.polyfit(np.log(np.arange(len(counts)) + 1), np.log(counts), 1)[0]
    return {
        "tokens": f"{scaled_token_count:.0f}",
        "log_likelihood_bits": f"{entropy * scaled_token_count:.0f}",
        "entropy": f"{entropy:.3f}",
        "zipf_alpha": f"{-slope:.3f}",
        "bytes_per_token": f"{size / counts.sum():.3f}",
        "token_length": f"{np.mean([len(token) for token in vocabulary]):.2f}",
        "utilisation_pct": f"{100 * len(counts) / len(vocabulary):.1f}",
        "coverage50": str(np.argmax(np.cumsum(counts) >= counts.sum() / 2) + 1),
    }
