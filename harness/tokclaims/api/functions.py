"""The public Python functions, which normalise their arguments and delegate the work.

A corpus is a path, a list of `Path`s, or any iterable of `str` documents, which is read once.
Further keywords say how to read files: `text_column`, `count_column`, `format`, `encoding`,
`exclude` and `skip_bad`. Bad input raises `InputError`.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from operator import index
from typing import Any

from tokenizers import Tokenizer
lazy import pandas as pd

from tokclaims.api.corpus_arguments import (
    CorpusArgument,
    build_reader_options,
    resolve_corpus_paths,
    resolve_labelled_paths,
)
from tokclaims.api.loading import TokeniserArgument, load_tokenisers
from tokclaims.api.paths import expand_user
from tokclaims.data.pretokens.config import PATTERNS, build_pretokeniser_config
from tokclaims.errors import InputError
from tokclaims.tokenisers.recipes import SeedVocabulary, Target
lazy from tokclaims.api.comparison import ComparisonRequest, compare_methods
lazy from tokclaims.api.comparison_files import flatten_row
lazy from tokclaims.api.measurement import measure_tokenisers
lazy from tokclaims.api.training import TrainingRequest, train_tokeniser

__all__ = ["PATTERNS", "InputError", "compare", "measure", "train"]


def train(
    corpus: CorpusArgument,
    method: str = "bpe",
    *,
    vocab_size: int,
    special_tokens: Iterable[str] = (),
    pattern: str = "gpt2",
    seed_vocabulary: SeedVocabulary | None = None,
    target: Target | None = None,
    output: str | os.PathLike[str] | None = None,
    **reader_options: Any,
) -> Tokenizer:
    """Train and return one tokeniser of exactly `vocab_size` entries.

    `output` is a directory, a .json file or a .tiktoken file to also write it to.
    """
    pretokeniser_config = build_pretokeniser_config(pattern, special_tokens)
    options = build_reader_options(reader_options)
    with ExitStack() as stack:
        request = TrainingRequest(
            corpus=resolve_corpus_paths(corpus, options, stack),
            method=method,
            vocab_size=index(vocab_size),
            seed_vocabulary=seed_vocabulary,
            pretokeniser_config=pretokeniser_config,
            reader_options=options,
            target=target,
            output=None if output is None else expand_user(output),
        )
        return Tokenizer.from_buffer(train_tokeniser(request).tokeniser_json)


def compare(
    corpus: CorpusArgument | Mapping[str, CorpusArgument],
    vocab_sizes: int | Iterable[int],
    *,
    methods: str | Iterable[str] = (),
    held_out: CorpusArgument | Mapping[str, CorpusArgument] | None = None,
    others: TokeniserArgument | Iterable[TokeniserArgument] | Mapping[str, TokeniserArgument] = (),
    special_tokens: Iterable[str] = (),
    pattern: str = "gpt2",
    target: Target | None = None,
    fetch: bool = False,
    output: str | os.PathLike[str] | None = None,
    **reader_options: Any,
) -> pd.DataFrame:
    """Train each of `methods` at each of `vocab_sizes`, and return a ranked row for each.

    They are scored on `held_out`, or by default on a part of `corpus` that is not trained on. A
    dict of corpora also gets results for each part. `others` are existing tokenisers to score too.
    `output` is a directory for the trained ones. The frame's `attrs` describe the split.
    """
    pretokeniser_config = build_pretokeniser_config(pattern, special_tokens)
    options = build_reader_options(reader_options)
    external_tokenisers = load_tokenisers(
        others if isinstance(others, Mapping) else _to_list(others), fetch
    )
    with ExitStack() as stack:
        request = ComparisonRequest(
            corpus=resolve_labelled_paths(corpus, options, stack),
            held_out={} if held_out is None else resolve_labelled_paths(held_out, options, stack),
            vocab_sizes=list(map(index, _to_list(vocab_sizes))),
            methods=_to_list(methods),
            external_tokenisers=external_tokenisers,
            pretokeniser_config=pretokeniser_config,
            reader_options=options,
            target=target,
            output_directory=None if output is None else expand_user(output),
        )
        result = compare_methods(request)
    frame = pd.DataFrame(list(map(flatten_row, result.rows)))
    frame.attrs.update({name: value for name, value in vars(result).items() if name != "rows"})
    return frame


def measure(
    tokenisers: TokeniserArgument | Iterable[TokeniserArgument] | Mapping[str, TokeniserArgument],
    corpus: CorpusArgument,
    *,
    fetch: bool = False,
    **reader_options: Any,
) -> pd.DataFrame:
    """Return the paper's intrinsic measures on `corpus`, with a row for each of `tokenisers`.

    Each is a `Tokenizer`, a file, a directory or a Hugging Face name. A dict's keys name them.
    One that loses over 1% of the text has missing measures, and the cause in an `error` column.
    """
    loaded_tokenisers = load_tokenisers(
        tokenisers if isinstance(tokenisers, Mapping) else _to_list(tokenisers), fetch
    )
    options = build_reader_options(reader_options)
    with ExitStack() as stack:
        paths = resolve_corpus_paths(corpus, options, stack)
        return pd.DataFrame(measure_tokenisers(loaded_tokenisers, paths, options))


def _to_list(value: Any) -> list[Any]:
    """Return the items of `value`, or `[value]` if it is a string or is not iterable."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
