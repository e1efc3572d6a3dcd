"""Progress of a set of jobs: a log record for each finished batch, and a bar on a terminal."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TextIO

from tqdm import tqdm

from tokclaims.engine.jobs import Job

logger = logging.getLogger(__name__)


class JobProgress:
    """Report the progress of `jobs` at level INFO, and as a bar if there is a `terminal`."""

    def __init__(self, jobs: Sequence[Job], terminal: TextIO | None = None) -> None:
        self._job_count = len(jobs)
        self._remaining_counts = Counter(map(_get_job_type, jobs))
        self._finished_counts: Counter[str] = Counter()
        self._elapsed_seconds: defaultdict[str, float] = defaultdict(float)
        self._last_finish_time = time.monotonic()
        self._bar = tqdm(
            total=len(jobs), leave=False, unit="job", file=terminal, disable=not terminal
        )
        logger.info("Running %d %s", len(jobs), "job" if len(jobs) == 1 else "jobs")

    def record_cached(self, job: Job) -> None:
        """Count `job`, found in the store once its inputs were known, without timing it."""
        self._remaining_counts[_get_job_type(job)] -= 1
        self._bar.update()

    def record_finished(self, batch: Sequence[Job]) -> None:
        """Count and log `batch`, attributing to it the time since the previous one finished."""
        job_type = _get_job_type(batch[0])
        now = time.monotonic()
        self._elapsed_seconds[job_type] += now - self._last_finish_time
        self._last_finish_time = now
        self._finished_counts[job_type] += len(batch)
        self._remaining_counts[job_type] -= len(batch)

        description = batch[0].function.__name__.replace("_", " ")
        self._bar.desc = description
        self._bar.update(len(batch))
        logger.info(
            "[%d/%d] %s: %s elapsed, about %s left",
            self._job_count - self._remaining_counts.total(),
            self._job_count,
            description,
            tqdm.format_interval(sum(self._elapsed_seconds.values())),
            tqdm.format_interval(self._estimate_remaining_seconds()),
        )

    def close(self) -> None:
        self._bar.close()

    def _estimate_remaining_seconds(self) -> float:
        """Extrapolate by job type, because training takes far longer than counting.

        A type with no finished job is estimated at the mean over all finished jobs.
        """
        overall_mean = sum(self._elapsed_seconds.values()) / self._finished_counts.total()
        means = {
            job_type: self._elapsed_seconds[job_type] / count
            for job_type, count in self._finished_counts.items()
        }
        return sum(
            count * means.get(job_type, overall_mean)
            for job_type, count in self._remaining_counts.items()
        )


def _get_job_type(job: Job) -> str:
    """Return a label for jobs of similar cost: the function, and its search or model family."""
    return " ".join([job.function.__name__, *job.extra_modules])
