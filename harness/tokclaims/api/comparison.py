"""Train each method on a corpus, and rank the tokenisers on held-out text.

`compare_methods` runs the stages: validate, split, train, score and write.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from tokclaims.api import serialization
from tokclaims.api.corpus_arguments import LabelledPaths
from tokclaims.api.loading import LoadedTokeniser
from tokclaims.api.outputs import check_outputs, write_output
from tokclaims.api.progress import create_progress_bar, iter_with_progress, log_reader_warnings
from tokclaims.api.splits import DatasetSplits, build_splits
from tokclaims.api.training import (
    check_target,
    normalise_method_name,
    train_to_sizes,
    warn_if_marks_are_split,
)
from tokclaims.data.documents import iter_document_batches
from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.readers.stream import CorpusFiles
from tokclaims.engine.jit import map_in_threads
from tokclaims.errors import InputError
from tokclaims.metrics.corpus_counts import CorpusCountCache
from tokclaims.metrics.encoding import TextEncoder
from tokclaims.metrics.ranking import (
    ComparisonRow,
    HeldOutCountsScorer,
    HeldOutScorer,
    HeldOutTextScorer,
    TokeniserScores,
)
from tokclaims.models.kneser_ney import compute_token_probabilities
from tokclaims.tokenisers.methods import METHOD_NAMES, METHODS
from tokclaims.tokenisers.recipes import Target, check_vocab_size
from tokclaims.tokenisers.tokeniser_file import TokeniserFile
lazy from tokclaims.api.comparison_files import build_comparison_files, list_comparison_outputs

NGRAM_ORDER = 5

_TrainedTokenisers = dict[tuple[str, int], bytes]  # (method, vocabulary size) -> tokenizer.json


@dataclass(frozen=True, kw_only=True)
class ComparisonRequest:
    corpus: LabelledPaths
    held_out: LabelledPaths  # empty to hold out a part of `corpus`
    vocab_sizes: Sequence[int]
    methods: Sequence[str]  # empty for all of them
    external_tokenisers: Sequence[LoadedTokeniser]
    pretokeniser_config: PreTokeniserConfig
    reader_options: ReaderOptions
    target: Target | None
    output_directory: Path | None  # None to write nothing


@dataclass(frozen=True, kw_only=True)
class ComparisonResult:
    """The fields are the keys of `compare --json`."""

    train_bytes: int
    held_out_bytes: int
    held_out_digest: str
    removed_bytes: int  # of held-out text that also occurs in the training text
    units: int  # distinct held-out documents or passages; 0 for counts
    in_passages: bool
    ngram_bytes: int  # that the n-gram models were trained on
    parts: dict[str, int]  # held-out bytes for each label
    rows: list[ComparisonRow]


def compare_methods(request: ComparisonRequest) -> ComparisonResult:
    """Run a comparison. Nothing is written unless every earlier stage succeeds."""
    request, files = _validate_request(request)
    splits, scorer = _split_corpus(request, files)
    external_scores = _score_external_tokenisers(request, scorer)  # so that these fail early
    trained = _train_tokenisers(request, splits.training.pretokens)
    result = ComparisonResult(
        train_bytes=splits.training.pretokens.raw_bytes,
        held_out_bytes=scorer.size,
        held_out_digest=scorer.digest,
        removed_bytes=splits.removed_bytes,
        units=scorer.unit_count,
        in_passages=splits.in_passages or scorer.in_passages,
        ngram_bytes=sum(map(len, splits.training.ngram_sample)),
        parts=scorer.part_bytes,
        rows=_score_tokenisers(request, scorer, trained=trained, external_scores=external_scores),
    )
    if request.output_directory:
        _write_results(request.output_directory, trained, result)
    return result


def _validate_request(request: ComparisonRequest) -> tuple[ComparisonRequest, CorpusFiles]:
    """Return `request` with its methods and sizes in canonical order, and the corpus's files.

    Raise `InputError` for all that can be found wrong without reading the corpus.
    """
    requested_methods = set(map(normalise_method_name, request.methods)) or METHODS
    methods = [method for method in METHODS if method in requested_methods]
    vocab_sizes = sorted(set(request.vocab_sizes))
    config = request.pretokeniser_config
    for vocab_size in vocab_sizes or [0]:
        check_vocab_size(vocab_size, config)
    check_target(request.target, [METHODS[method].default_recipe for method in methods], config)
    files = _find_corpus_files(request)
    if request.output_directory:
        for vocab_size in vocab_sizes:
            for method in methods:
                directory = _get_tokeniser_directory(request.output_directory, method, vocab_size)
                outputs = serialization.list_outputs(
                    directory, METHODS[method].default_recipe, config
                )
                check_outputs(outputs, _list_input_paths(request, files))
    return replace(request, methods=methods, vocab_sizes=vocab_sizes), files


def _find_corpus_files(request: ComparisonRequest) -> CorpusFiles:
    corpus_paths = [path for paths in request.corpus.values() for path in paths]
    held_out_paths = [path for paths in request.held_out.values() for path in paths]
    files = CorpusFiles.from_paths(corpus_paths, request.reader_options, held_out_paths)
    files.require_splittable()
    has_labels = any([*request.corpus, *request.held_out])
    if files.held_out and has_labels and (files.held_out.is_weighted or "" in request.held_out):
        raise InputError(
            "Results for each part need held-out text, given as --held-out LABEL=PATH."
        )
    return files


def _list_input_paths(request: ComparisonRequest, files: CorpusFiles) -> list[Path]:
    tokeniser_paths = (tokeniser.path for tokeniser in request.external_tokenisers)
    return [*files.paths, *filter(None, tokeniser_paths)]


def _get_tokeniser_directory(output_directory: Path, method: str, vocab_size: int) -> Path:
    return output_directory / f"{method}-{vocab_size}"


def _split_corpus(
    request: ComparisonRequest, files: CorpusFiles
) -> tuple[DatasetSplits, HeldOutScorer]:
    """Read `files`, and return the splits and a scorer for the held-out one."""
    parts = request.held_out or request.corpus
    splits = build_splits(files, parts, request.pretokeniser_config)
    scorer: HeldOutScorer
    if files.held_out and files.held_out.is_weighted:
        count_cache = CorpusCountCache(partial(iter_with_progress, files.held_out))
        scorer = HeldOutCountsScorer(count_cache, request.pretokeniser_config)
    else:
        scorer = _build_text_scorer(splits, labels=list(filter(None, parts)))
    if request.output_directory:  # the table's and plot's names depend on the held-out text
        outputs = list_comparison_outputs(request.output_directory, scorer.digest)
        check_outputs(outputs, _list_input_paths(request, files))
    log_reader_warnings(files)
    warn_if_marks_are_split(splits.training.pretokens)
    return splits, scorer


def _build_text_scorer(splits: DatasetSplits, labels: Sequence[str]) -> HeldOutTextScorer:
    ngram_sample = splits.training.ngram_sample
    sample_encoder = TextEncoder(lambda: iter_document_batches(ngram_sample))

    def compute_ngram_bits(
        file: TokeniserFile, token_ids: np.ndarray, document_offsets: np.ndarray
    ) -> np.ndarray:
        sample_ids, sample_offsets, _ = sample_encoder.encode_with(file)
        # The model ends documents with id 0, which an external tokeniser may use for text.
        shifted_vocab_size = max(file.token_to_id.values()) + 2
        probabilities_by_order = compute_token_probabilities(
            (sample_ids + 1, sample_offsets),
            (token_ids + 1, document_offsets),
            shifted_vocab_size,
            NGRAM_ORDER,
        )
        return -np.log2(dict(probabilities_by_order)[NGRAM_ORDER])

    part_masks = {label: np.array(splits.held_out_labels) == label for label in labels}
    return HeldOutTextScorer(
        splits.held_out, part_masks, compute_ngram_bits if ngram_sample else None
    )


def _train_tokenisers(request: ComparisonRequest, pretokens: PretokenCounts) -> _TrainedTokenisers:
    """Train each method at each size. Raise `InputError` as soon as one would overwrite a file.

    Bottom-up methods are the fastest, so they go first and such an error comes early.
    """
    trained = {}
    for method in sorted(
        request.methods, key=lambda method: METHODS[method].default_recipe.search != "bottom-up"
    ):
        tokeniser_jsons = train_to_sizes(
            METHODS[method], pretokens, vocab_sizes=request.vocab_sizes, target=request.target
        )
        for vocab_size, tokeniser_json in zip(request.vocab_sizes, tokeniser_jsons, strict=True):
            trained[method, vocab_size] = tokeniser_json
            if request.output_directory:
                directory = _get_tokeniser_directory(request.output_directory, method, vocab_size)
                _check_unchanged(serialization.build_directory_files(directory, tokeniser_json))
    return trained


def _check_unchanged(contents: dict[Path, bytes]) -> None:
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(
                f"{path} exists and differs from the new tokeniser. Choose another directory "
                "with -o, or delete that one to replace it."
            )


def _score_external_tokenisers(
    request: ComparisonRequest, scorer: HeldOutScorer
) -> list[TokeniserScores]:
    # A tokeniser that was trained on the corpus has seen any text that is held out of it.
    is_eligible = bool(request.held_out)
    return [
        scorer.score_tokeniser(file)._replace(label=label, is_eligible=is_eligible)
        for file, label, _ in request.external_tokenisers
    ]


def _score_tokenisers(
    request: ComparisonRequest,
    scorer: HeldOutScorer,
    *,
    trained: _TrainedTokenisers,
    external_scores: list[TokeniserScores],
) -> list[ComparisonRow]:
    """Score `trained`, and rank each size separately, together with `external_scores`."""

    def score_method(vocab_size: int, method: str) -> TokeniserScores:
        return scorer.score_tokeniser(
            TokeniserFile(
                trained[method, vocab_size], METHOD_NAMES[method], request.pretokeniser_config
            )
        )

    rows = []
    with create_progress_bar("Scoring") as update_progress:
        for index, vocab_size in enumerate(request.vocab_sizes):
            update_progress(index, len(request.vocab_sizes))
            scores = map_in_threads(partial(score_method, vocab_size), request.methods)
            rows += scorer.rank_tokenisers(scores + external_scores, vocab_size)
    return rows


def _write_results(
    output_directory: Path, trained: _TrainedTokenisers, result: ComparisonResult
) -> None:
    contents: dict[Path, bytes] = {}
    for (method, vocab_size), tokeniser_json in trained.items():
        directory = _get_tokeniser_directory(output_directory, method, vocab_size)
        contents |= serialization.build_directory_files(directory, tokeniser_json)
    contents |= build_comparison_files(output_directory, result.rows, result.held_out_digest)
    for path, content in contents.items():
        write_output(path, content)
