"""Measuring a tokeniser on a text."""

from tokclaims.data.pretokens.config import DEFAULT_PRETOKENISER_CONFIG
from tokclaims.data.text import CountedText, Text, require_raw_text
from tokclaims.engine.artifacts import Artifact
from tokclaims.engine.jobs import Job
from tokclaims.metrics.intrinsic import compute_intrinsic_metrics
from tokclaims.metrics.token_counts import (
    EncodingError,
    PretokenCache,
    count_tokens_in_pretokens,
)
from tokclaims.study.jobs.counting import build_count_job
from tokclaims.study.jobs.results import IntrinsicMetrics
from tokclaims.tokenisers.tokeniser_file import TokeniserFile
from tokclaims.tokenisers.trained import TrainedTokeniser
lazy from tokclaims.data.pretokens.counts import PretokenCounts
lazy from tokclaims.metrics.corpus_counts import CorpusCountCache

StoredTokeniser = Artifact[TrainedTokeniser]


def build_measure_job(
    tokeniser: Job[TrainedTokeniser] | StoredTokeniser, text: Text | CountedText
) -> Job[IntrinsicMetrics]:
    return Job(measure_tokeniser, (tokeniser, build_count_job(text), text))


def measure_tokeniser(
    tokeniser: StoredTokeniser, counts: Artifact[bytes], text: Text | CountedText
) -> IntrinsicMetrics:
    file = TokeniserFile(tokeniser.load_result().data, "a tokeniser of the study")
    if file.pretokeniser_config == DEFAULT_PRETOKENISER_CONFIG:
        token_counts = count_tokens_in_pretokens(
            file, PretokenCache(PretokenCounts.from_bytes(counts.load_result()))
        )
    else:
        token_counts = CorpusCountCache(require_raw_text(text).iter_batches).count_tokens(file)
    if not token_counts.counts.any():
        raise EncodingError(f"{file.name} gives no tokens for this text.")
    metrics = compute_intrinsic_metrics(token_counts.counts, file.entries, token_counts.raw_bytes)
    return IntrinsicMetrics(
        data=token_counts.counts.astype("<i8").tobytes(),
        raw_bytes=token_counts.raw_bytes,
        dropped=token_counts.round_trip_errors.lost_characters,
        metrics=metrics,
        is_lossless=token_counts.round_trip_errors.is_lossless,
    )
