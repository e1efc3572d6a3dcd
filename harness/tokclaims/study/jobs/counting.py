"""Counting pretokens: one job per shard, then a tree of jobs that merge the counts."""

import itertools

from tokclaims.data.documents import iter_document_batches
from tokclaims.data.text import CountedText, ShardSlice, Text, require_raw_text
from tokclaims.engine.artifacts import Artifact
from tokclaims.engine.jobs import Job
lazy from tokclaims.data.pretokens.counts import PretokenCounts, count_pretokens, merge_counts

_FAN_IN = 32


def build_count_job(text: Text | CountedText, lines: int | None = None) -> Job[bytes]:
    """Return a job for the serialised `PretokenCounts` of `text`, or of its first `lines`."""
    if lines:
        return Job(count_lines, (Text(require_raw_text(text).slices[:1]), lines))
    if isinstance(text, CountedText):
        return Job(add_counts, (tuple(counts for counts, _ in text.files),))
    jobs = [Job(count_shard, (shard,)) for shard in text.slices]
    while len(jobs) > 1:
        groups = itertools.batched(jobs, _FAN_IN, strict=False)
        jobs = [Job(add_counts, (group,)) for group in groups]
    return jobs[0]


def count_shard(shard: ShardSlice) -> bytes:
    return count_pretokens([shard.load_batch()]).to_bytes()


def count_lines(text: Text, line_count: int) -> bytes:
    lines = (
        line for document in text.iter_documents() for line in document.split("\n") if line.strip()
    )
    documents = map(str.encode, itertools.islice(lines, line_count))
    return count_pretokens(iter_document_batches(documents)).to_bytes()


def add_counts(parts: tuple[Artifact[bytes], ...]) -> bytes:
    return merge_counts(PretokenCounts.from_bytes(part.load_result()) for part in parts).to_bytes()
