"""Other tools, called as a user would: python tests/benchmarks/peers.py NAME ARGUMENT...

Each imports only what it needs, because the whole process is timed.
"""

import os
import sys

SPECIAL_TOKENS = ["<|endoftext|>", "<|padding|>"]
THREAD_COUNT = int(os.environ["RAYON_NUM_THREADS"])


def iter_text_blocks(path):
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        while lines := file.readlines(64_000):
            yield "".join(lines)


def train_rustbpe(path, size, pattern):
    import rustbpe

    tokeniser = rustbpe.Tokenizer()
    tokeniser.train_from_iterator(
        iter_text_blocks(path), int(size) - len(SPECIAL_TOKENS), 256, pattern
    )
    tokeniser.get_mergeable_ranks()


def train_library_bpe(path, size, pattern):
    from tests.reference import train_with_library

    train_with_library("bpe", iter_text_blocks(path), int(size), pattern=pattern).save("peer.json")


def train_gigabpe(path, size):
    import gigabpe

    options = {"special_tokens": SPECIAL_TOKENS, "min_frequency": 2, "threads": THREAD_COUNT}
    gigabpe.train_tokenizer([path], int(size), "peer.json", **options)


def train_sentencepiece(path, size):
    import sentencepiece

    options = {"num_threads": THREAD_COUNT, "max_sentence_length": 1 << 20, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(
        input=path, model_prefix="peer", vocab_size=size, byte_fallback=True, **options
    )


def count_gigatoken_tokens(tokeniser_path, path):
    import awkward
    import gigatoken

    ids = gigatoken.Tokenizer(tokeniser_path).encode_files(gigatoken.JsonlFileSource([path]))
    print(awkward.sum(awkward.num(ids)))


def count_library_tokens(tokeniser_path, path):
    import json

    from tokenizers import Tokenizer

    tokeniser = Tokenizer.from_file(tokeniser_path)
    token_count = 0
    with open(path, "rb") as corpus_file:  # noqa: PTH123
        while lines := corpus_file.readlines(4_000_000):
            texts = [json.loads(line)["text"] for line in lines]
            token_count += sum(
                map(len, tokeniser.encode_batch_fast(texts, add_special_tokens=False))
            )
    print(token_count)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
