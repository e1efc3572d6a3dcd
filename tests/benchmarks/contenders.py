"""One timed task per process: python -m tests.benchmarks.contenders NAME DIRECTORY SIZE

Each contender prepares its input and returns two functions: the task to time, and one that reduces
its result, untimed, to a value that is comparable between contenders.
"""

import hashlib
import json
import os
import re
import sys
import time
from pathlib import Path

SPECIAL_TOKENS = ["<|endoftext|>", "<|padding|>"]
PATTERN = r"""'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""
THREAD_COUNT = int(os.environ.get("TOKCLAIMS_THREADS", "1"))


def load_documents(directory, name="train"):
    return json.loads((directory / f"{name}.json").read_bytes())


def hash_json(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def hash_merges(file):
    return hash_json(json.loads(file)["model"]["merges"])


def count_held_out_tokens(directory, file):
    from tokenizers import Tokenizer

    encodings = Tokenizer.from_buffer(file).encode_batch_fast(load_documents(directory, "held-out"))
    return sum(map(len, encodings))


def make_tokclaims_contender(method, source):
    def prepare_task(directory, size):
        from tokclaims.data.documents import iter_document_batches
        from tokclaims.data.pretokens.counts import PretokenCounts, count_pretokens
        from tokclaims.data.readers.stream import CorpusReader
        from tokclaims.tokenisers.methods import METHODS
        from tokclaims.tokenisers.trainer import train_from_counts

        train_from_counts(
            METHODS[method].default_recipe,
            count_pretokens(iter_document_batches([b"load the kernels" * 9])),
            [259],
        )
        texts = [text.encode() for text in load_documents(directory)] if source == "memory" else []
        pretokens = {
            "memory": lambda: count_pretokens(iter_document_batches(texts)),
            "file": lambda: count_pretokens(CorpusReader([directory / "train.txt"]).iter_batches()),
            "counts": lambda: PretokenCounts.from_bytes((directory / "counts").read_bytes()),
        }[source]
        bottom_up = METHODS[method].default_recipe.search == "bottom-up"
        summarise_result = (
            hash_merges if bottom_up else lambda file: count_held_out_tokens(directory, file)
        )
        return (
            lambda: train_from_counts(METHODS[method].default_recipe, pretokens(), [size])[0].data,
            summarise_result,
        )

    return prepare_task


def make_library_contender(model):
    def prepare_task(directory, size):
        from tests.reference import train_with_library

        texts = load_documents(directory)
        summarise_result = (
            hash_merges if model == "bpe" else lambda file: count_held_out_tokens(directory, file)
        )
        return lambda: train_with_library(model, texts, size).to_str().encode(), summarise_result

    return prepare_task


def prepare_rustbpe(directory, size):
    import rustbpe

    texts = load_documents(directory)
    tokeniser = rustbpe.Tokenizer()

    def run_task():
        tokeniser.train_from_iterator(iter(texts), size - len(SPECIAL_TOKENS), pattern=PATTERN)
        return tokeniser.get_mergeable_ranks()

    return run_task, lambda _: "not compared"


def prepare_gigatoken(directory, size):
    import gigatoken

    from tokclaims.data.pretokens.alphabet import to_byte_level

    end = SPECIAL_TOKENS[0].encode()
    text = end.join(text.encode() for text in load_documents(directory))
    return (
        lambda: gigatoken.train_bpe(text, size, SPECIAL_TOKENS, separator=end)[1],
        lambda merges: hash_json(
            [[to_byte_level(left), to_byte_level(right)] for left, right in merges]
        ),
    )


def prepare_gigabpe(directory, size):
    import gigabpe

    files = [str(directory / "train.txt")]
    output = directory / "gigabpe.json"
    options = {"special_tokens": SPECIAL_TOKENS, "min_frequency": 2, "threads": THREAD_COUNT}
    return (
        lambda: gigabpe.train_tokenizer(files, size, str(output), **options),
        lambda _: hash_merges(output.read_bytes()),
    )


def prepare_sentencepiece(directory, size):
    import sentencepiece

    def run_task():
        sentencepiece.SentencePieceTrainer.train(
            input=directory / "counts.tsv",
            input_format="tsv",
            model_prefix=directory / "pieces",
            vocab_size=size,
            num_threads=THREAD_COUNT,
            character_coverage=1.0,
            normalization_rule_name="identity",
            add_dummy_prefix=False,
            split_by_unicode_script=False,
            split_by_number=False,
            minloglevel=2,
        )

    def count_tokens(_):
        model = sentencepiece.SentencePieceProcessor(str(directory / "pieces.model"))
        lines = (directory / "held-out-counts.tsv").read_text("utf-8").splitlines()
        pretokens, counts = zip(*(line.split("\t") for line in lines), strict=True)
        return sum(
            len(ids) * int(n) for ids, n in zip(model.encode(list(pretokens)), counts, strict=True)
        )

    return run_task, count_tokens


def prepare_tokclaims_table1(directory, _):
    from tokclaims import measure

    files = sorted(directory.glob("table1/*.json"))
    measure(files[:1], files[0].with_name("warm.txt"))
    return (
        lambda: measure(files, directory / "held-out.jsonl"),
        lambda frame: hash_json(
            [[row.tokens, round(row.entropy, 9)] for row in frame.itertuples()]
        ),
    )


def prepare_library_table1(directory, _):
    import numpy as np
    import scipy.stats
    from tokenizers import Tokenizer

    def run_task():
        texts = [json.loads(line)["text"] for line in (directory / "held-out.jsonl").open("rb")]
        rows = []
        for path in sorted(directory.glob("table1/*.json")):
            tokeniser = Tokenizer.from_file(str(path))
            counts = np.zeros(tokeniser.get_vocab_size(), np.int64)
            for start in range(0, len(texts), 256):
                for encoding in tokeniser.encode_batch_fast(texts[start : start + 256]):
                    np.add.at(counts, encoding.ids, 1)
            rows.append([int(counts.sum()), round(scipy.stats.entropy(counts, base=2), 9)])
        return rows

    return run_task, hash_json


CONTENDERS = {
    **{
        f"{m}/memory": make_tokclaims_contender(m, "memory")
        for m in ("bpe", "bottomupll", "bottomupll-approx")
    },
    **{f"{m}/counts": make_tokclaims_contender(m, "counts") for m in ("unigramlm", "topdowncomp")},
    "bpe/file": make_tokclaims_contender("bpe", "file"),
    "table1": prepare_tokclaims_table1,
    "tokenizers-bpe": make_library_contender("bpe"),
    "tokenizers-unigram": make_library_contender("unigram"),
    "tokenizers-table1": prepare_library_table1,
    "rustbpe": prepare_rustbpe,
    "gigatoken": prepare_gigatoken,
    "gigabpe": prepare_gigabpe,
    "sentencepiece": prepare_sentencepiece,
}

if __name__ == "__main__":
    run_task, summarise_result = CONTENDERS[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
    start = time.perf_counter()
    result = run_task()
    timing = {"seconds": time.perf_counter() - start, "finished": time.time()}
    # Linux only: `getrusage` would count the memory of the process that started this one.
    timing["megabytes"] = (
        int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
    )
    print(json.dumps(timing | {"result": summarise_result(result)}))
