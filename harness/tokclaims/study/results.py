"""The facade behind the claims' fixtures: it runs jobs, and records the evidence that they give."""

import json
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from tokclaims.engine.store import get_or_create_entry, hash_bytes
from tokclaims.engine.versions import get_version_name
from tokclaims.errors import Unavailable
from tokclaims.formatting import Phrase
from tokclaims.metrics.intrinsic import compute_bits_per_byte, compute_vocabulary_overlap
from tokclaims.models.family import LossPoint
from tokclaims.study import downstream
from tokclaims.study.downstream import Arm, Benchmark
from tokclaims.study.evaluation_texts import EvaluationText, describe_training_overlap
from tokclaims.study.jobs.model_results import DocumentScores
from tokclaims.study.jobs.model_scoring import ScorableModel
from tokclaims.study.jobs.results import IntrinsicMetrics
from tokclaims.study.measures import MeasureSpec
from tokclaims.study.profile import MIX
from tokclaims.study.released import File
from tokclaims.study.requirements import JobSpec, TokeniserSource
from tokclaims.study.scheduling import load_tokeniser
from tokclaims.study.study_run import StudyRun
from tokclaims.tokenisers.tokeniser_file import TokeniserFile
from tokclaims.tokenisers.trained import TrainedTokeniser
from tokclaims.verdicts import Evidence

#: For each scoring convention, the correct pairs in each paradigm. "pairs" holds the totals.
PairCounts = dict[str, np.ndarray]

_parse_tokeniser = lru_cache(8)(TokeniserFile)  # consecutive checks use the same few files


class StudyResults:
    """Every method adds what it used to `evidence`, and raises `Unavailable` if that is absent."""

    def __init__(self, study: StudyRun, evidence: Evidence) -> None:
        self.study = study
        self.evidence = evidence

    def run_spec[R](self, spec: JobSpec[R]) -> R:
        job = spec.build_job(self.study)
        for tokeniser in spec.tokenisers:
            self.get_tokeniser(tokeniser)
        result = self.study.executor.get_result(job)
        self._record_phrases(spec.describe_result(self.study, result))
        return result

    # Tokenisers

    def get_tokeniser(self, tokeniser: TokeniserSource) -> TrainedTokeniser:
        trained = load_tokeniser(self.study, tokeniser)
        self._record_phrases(tokeniser.describe_origin(self.study))
        return trained

    def file(self, tokeniser: TokeniserSource) -> TokeniserFile:
        return _parse_tokeniser(self.get_tokeniser(tokeniser).data, str(tokeniser))

    def entries(self, tokeniser: TokeniserSource) -> list[str]:
        """Return the vocabulary in id order. It is cached, because parsing a file is slow."""
        data = self.get_tokeniser(tokeniser).data
        if tokeniser not in self.study.vocabulary_cache:
            work_directory = self.study.executor.store_directory / "work"
            path = work_directory / get_version_name(__name__) / hash_bytes(data)
            stored = get_or_create_entry(
                path, lambda: json.dumps(self.file(tokeniser).entries).encode()
            )
            self.study.vocabulary_cache[tokeniser] = json.loads(stored)
        return self.study.vocabulary_cache[tokeniser]

    def overlap(self, first: TokeniserSource, second: TokeniserSource) -> float:
        """Return the percentage of the entries of `first` that `second` also has."""
        return compute_vocabulary_overlap(self.entries(first), self.entries(second))

    def measured(
        self, tokeniser: TokeniserSource, on: EvaluationText | None = None
    ) -> IntrinsicMetrics:
        """Measure `tokeniser` on the text `on`, by default its `default_evaluation_text`."""
        return self.run_spec(MeasureSpec(tokeniser, on or tokeniser.default_evaluation_text))

    def metrics(self, tokeniser: TokeniserSource) -> dict[str, float]:
        return self.measured(tokeniser).metrics

    # Language models

    def get_scores(self, arm: Arm, language: str) -> list[DocumentScores]:
        """Return the held-out scores of each seed. An n-gram model has one."""
        jobs = downstream.build_score_jobs(self.study, arm, language)
        self._require_model(arm)
        scores = self.study.executor.get_results(jobs)
        template = (
            "{scored:MB} of {language}" if arm.tokeniser.text == MIX else "{scored:MB} held out"
        )
        byte_count = sum(scores[0].raw_bytes)
        self.evidence.rests_on("scored on: " + template, scored=byte_count, language=language)
        if isinstance(arm.tokeniser, File):
            self._record_phrases(describe_training_overlap(self.study, arm.tokeniser.text))
        return scores

    def bits_per_byte(self, arm: Arm, language: str) -> np.ndarray:
        """Return one value for each seed."""
        scores = self.get_scores(arm, language)
        return np.array([compute_bits_per_byte(seed.nats, seed.raw_bytes) for seed in scores])

    def get_baseline_scores(self, arm: Arm, language: str) -> DocumentScores:
        baseline = downstream.build_baseline(self.study, arm)
        job = downstream.build_score_job(self.study, arm, baseline, language)
        self._require_model(arm)
        return self.study.executor.get_result(job)

    def get_loss_curves(self, arm: Arm) -> list[list[LossPoint]]:
        """Return the training loss curve of each seed, and highlight any repeated text."""
        jobs = downstream.list_training_jobs(self.study, arm)
        self._require_model(arm)
        runs = [self.study.executor.get_result(job)._replace(data=b"") for job in jobs]
        if not (runs and all(run.losses for run in runs)):
            raise Unavailable(f"the {arm.model} model has no loss curves")
        if (epochs := max(run.epochs for run in runs)) > 1:
            template = "Training text was repeated: {arm} read it {epochs:.2f} times."
            self.evidence.highlight(template, arm=str(arm), epochs=epochs)
        return [[LossPoint(*point) for point in run.losses] for run in runs]

    def right_pairs(self, arm: Arm, seed: int, benchmark: Benchmark) -> PairCounts:
        """Return the correct pairs in each paradigm of `benchmark`, for one `seed` of `arm`."""
        model = downstream.build_model(self.study, arm, seed)
        return self._count_correct_pairs(arm, model, benchmark)

    def count_baseline_pairs(self, arm: Arm, benchmark: Benchmark) -> PairCounts:
        baseline = downstream.build_baseline(self.study, arm)
        return self._count_correct_pairs(arm, baseline, benchmark)

    def _count_correct_pairs(
        self, arm: Arm, model: ScorableModel, benchmark: Benchmark
    ) -> PairCounts:
        job = downstream.build_pair_job(self.study, arm, model, benchmark)
        self._require_model(arm)
        correctness = self.study.executor.get_result(job).by_convention
        pairs = downstream.get_pairs(self.study, arm, benchmark).load_result()
        _, paradigm_indices = np.unique(pairs.paradigm, return_inverse=True)
        counts = {
            convention: np.bincount(paradigm_indices, is_correct)
            for convention, is_correct in correctness.items()
        }
        return counts | {"pairs": np.bincount(paradigm_indices)}

    def _require_model(self, arm: Arm) -> None:
        if not downstream.uses_checkpoints(self.study.profile, arm):
            self.get_tokeniser(arm.tokeniser)
        self._record_phrases(downstream.describe_model(self.study, arm))

    def _record_phrases(self, phrases: Iterable[Phrase]) -> None:
        for phrase in phrases:
            self.evidence.rests_on(phrase.template, **phrase.fields)
