"""Small specs, text and tokenisers."""

import random

import numpy as np
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from tokclaims.data.chunks import split_into_chunks
from tokclaims.models.gru import Gru
from tokclaims.models.llama import Llama
from tokclaims.models.token_ids import TokenIds

WORDS = ["the", "a", "cat", "dogs", "sees", "chase", "zebra", "naïve", "猫", "quickly", "and", "."]
DEFAULT_SETTINGS = {"hidden": 16, "layers": 2, "context": 32, "batch": 4, "steps": 8, "rate": 0.01}


def make_gru_spec(**overrides):
    return Gru(
        **DEFAULT_SETTINGS
        | {"architecture": "gru", "budget": "text", "chunk_bytes": 30}
        | overrides
    )


def make_llama_spec(**overrides):
    sizes = {"architecture": "llama", "intermediate": 24, "heads": 4, "kv_heads": 2}
    return Llama(**DEFAULT_SETTINGS | sizes | overrides)


def generate_documents(count, seed=0, max_words=40):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(1, max_words))) for _ in range(count)]


def train_library_bpe(texts, vocab_size):
    tokeniser = Tokenizer(models.BPE())
    tokeniser.normalizer = normalizers.NFC()
    tokeniser.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokeniser.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        special_tokens=["<|endoftext|>", "<|padding|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokeniser.train_from_iterator(texts, trainer)
    return tokeniser


def encode_texts(tokeniser, texts):
    """Return the library's ids of `texts`."""
    encodings = tokeniser.encode_batch_fast(list(texts), add_special_tokens=False)
    id_lists = [encoding.ids for encoding in encodings]
    return TokenIds(
        ids=np.array([token_id for ids in id_lists for token_id in ids], np.int32),
        offsets=np.cumsum([0, *map(len, id_lists)]),
        raw_bytes=np.array([len(text.encode()) for text in texts], np.int64),
        vocab_size=tokeniser.get_vocab_size(),
    )


def encode_shards(spec, tokeniser, text):
    """Return the training input of `spec` for `text`, a list of lists of documents."""

    def split_document(document):
        if not spec.chunk_bytes:
            return [document]
        return map(bytes.decode, split_into_chunks(document.encode(), spec.chunk_bytes))

    return [
        encode_texts(
            tokeniser, [part for document in shard if document for part in split_document(document)]
        )
        for shard in text
    ]


BYTE_TOKENISER = train_library_bpe([], 258)
BPE_TOKENISER = train_library_bpe(generate_documents(50), 280)
