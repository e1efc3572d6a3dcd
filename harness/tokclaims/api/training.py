"""Train one tokeniser on a user's corpus, and write it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from tokclaims.api import serialization
from tokclaims.api.outputs import check_outputs, write_output
from tokclaims.api.precompile import compile_in_background
from tokclaims.api.progress import (
    create_progress_bar,
    iter_with_progress,
    log_reader_warnings,
    log_warning,
)
from tokclaims.data.pretokens.characters import MARK_BIT, get_character_flags
from tokclaims.data.pretokens.config import PATTERNS, PreTokeniserConfig
from tokclaims.data.pretokens.counts import PretokenCounts, count_pretokens
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.readers.stream import CorpusFiles
from tokclaims.errors import InputError
from tokclaims.tokenisers import trainer
from tokclaims.tokenisers.export import finalize_tokeniser_json
from tokclaims.tokenisers.methods import METHODS, Method
from tokclaims.tokenisers.pipelines import build_marking_pipeline
from tokclaims.tokenisers.recipes import Recipe, SeedVocabulary, Target, check_vocab_size

_MAX_MARK_INITIAL_SHARE = 0.05  # of pretoken occurrences; a larger share gets a warning


@dataclass(frozen=True, kw_only=True)
class TrainingRequest:
    corpus: Sequence[Path]
    method: str
    vocab_size: int
    seed_vocabulary: SeedVocabulary | None  # None for the method's default
    pretokeniser_config: PreTokeniserConfig
    reader_options: ReaderOptions
    target: Target | None
    output: Path | None  # None to write nothing


class TrainingResult(NamedTuple):
    tokeniser_json: bytes
    pretokens: PretokenCounts


def train_tokeniser(request: TrainingRequest) -> TrainingResult:
    """Validate `request` and its output, then count, train and write. May raise `InputError`."""
    method_key = normalise_method_name(request.method)
    method = _override_seed_vocabulary(METHODS[method_key], request.seed_vocabulary)
    config = request.pretokeniser_config
    check_vocab_size(request.vocab_size, config)
    check_target(request.target, [method.default_recipe], config)
    files = CorpusFiles.from_paths(request.corpus, request.reader_options)
    if request.output:
        outputs = serialization.list_outputs(request.output, method.default_recipe, config)
        check_outputs(outputs, files.paths)
    with compile_in_background(method_key):
        pretokens = count_pretokens(iter_with_progress(files.train), config)
    log_reader_warnings(files)
    warn_if_marks_are_split(pretokens)
    (tokeniser_json,) = train_to_sizes(
        method, pretokens, vocab_sizes=[request.vocab_size], target=request.target
    )
    if request.output:
        contents = serialization.build_output_files(request.output, tokeniser_json, config)
        for path, content in contents.items():
            write_output(path, content)
    return TrainingResult(tokeniser_json, pretokens)


def normalise_method_name(method: str) -> str:
    if method.lower() not in METHODS:
        raise InputError(f"No method is called {method!r}. Give one of {', '.join(METHODS)}.")
    return method.lower()


def _override_seed_vocabulary(method: Method, seed: SeedVocabulary | None) -> Method:
    """Return `method` with `seed` in its default recipe, or unchanged if `seed` is None."""
    if seed is None:
        return method
    recipe = method.default_recipe
    if recipe.search == "bottom-up":
        raise InputError(f"{method.name} starts from the bytes: remove --seed-vocabulary {seed}.")
    choices = ("frequent", "complete") if recipe.search == "convex" else get_args(SeedVocabulary)
    if seed not in choices:
        raise InputError(
            f"{method.name} takes --seed-vocabulary {' or '.join(choices)}, not {seed!r}."
        )
    return method._replace(default_recipe=replace(recipe, seed=seed))


def check_target(
    target: Target | None, recipes: Sequence[Recipe], pretokeniser_config: PreTokeniserConfig
) -> None:
    """Raise `InputError` unless `target` can load the file of each of `recipes`."""
    if target not in (None, *get_args(Target)):
        raise InputError(f"Unknown target {target!r}. Pass {', '.join(get_args(Target))}, or none.")
    has_unigram_model = any(recipe.search != "bottom-up" for recipe in recipes)
    if target and has_unigram_model and not build_marking_pipeline(pretokeniser_config.pattern):
        raise InputError(
            f"--target {target} cannot load a Unigram model with this --pattern. Use a pattern "
            "without look-behinds, back-references, nested classes or anchors other than $, or a "
            "method that merges pairs, such as bpe."
        )


def train_to_sizes(
    method: Method, pretokens: PretokenCounts, vocab_sizes: Sequence[int], target: Target | None
) -> list[bytes]:
    """Return a tokenizer.json of exactly each of `vocab_sizes`.

    Raise `InputError` if `pretokens` is too small to fill one.
    """
    with create_progress_bar(method.name) as update_progress:
        tokenisers = trainer.train_from_counts(
            method.default_recipe, pretokens, vocab_sizes, update_progress
        )
    for vocab_size, tokeniser in zip(vocab_sizes, tokenisers, strict=True):
        if tokeniser.size < vocab_size:
            raise InputError(
                f"This text gives {method.name} only {tokeniser.size} entries, not {vocab_size}. "
                f"Use more text, or --vocab-size {tokeniser.size} or less."
            )
    return [
        finalize_tokeniser_json(tokeniser.data, pretokens.pretokeniser_config, target)
        for tokeniser in tokenisers
    ]


def warn_if_marks_are_split(pretokens: PretokenCounts) -> None:
    """Warn if the pattern of `pretokens` split many words at combining marks."""
    splits_marks = pretokens.pretokeniser_config.pattern in (PATTERNS["gpt2"], PATTERNS["gpt4"])
    if splits_marks and _compute_mark_initial_share(pretokens) > _MAX_MARK_INITIAL_SHARE:
        log_warning(
            "This --pattern splits words at each vowel sign or other combining mark, and the text "
            "has many. More text does not help. --pattern o200k keeps such words whole."
        )


def _compute_mark_initial_share(pretokens: PretokenCounts) -> float:
    """Return the share of occurrences that start with a combining mark.

    For speed, this counts only pretokens with at least 1/2000 of all occurrences.
    """
    is_frequent = pretokens.counts * 2000 >= pretokens.counts.sum()
    frequent_pretokens = pretokens.take_rows(np.flatnonzero(is_frequent))
    mark_initial_count = sum(
        count
        for pretoken, count in frequent_pretokens.as_dict().items()
        if get_character_flags()[ord(pretoken.decode()[0])] & MARK_BIT
    )
    return mark_initial_count / int(frequent_pretokens.counts.sum() or 1)
