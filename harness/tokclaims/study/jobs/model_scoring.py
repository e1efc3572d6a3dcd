"""Scoring stored token ids with a model: locally trained, the unigram baseline, or pretrained."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tokclaims.engine.artifacts import Artifact
from tokclaims.errors import InputError
from tokclaims.models.family import Device, ModelSpec
from tokclaims.models.scoring_settings import Scoring
from tokclaims.models.token_ids import TokenIds
from tokclaims.study.jobs.model_results import DocumentScores, EvaluationIds, PairCorrectness
lazy from tokclaims.models.devices import use_device
lazy from tokclaims.models.networks import LanguageModel
lazy from tokclaims.models.pretrained import hash_checkpoint_files, load_pretrained
lazy from tokclaims.models.scoring import score_documents, score_pairs
lazy from tokclaims.models.unigram import Unigram

JobOrArtifact = Any  # a `Job` when scheduled, replaced by its `Artifact` before scoring runs


class LocalModel(NamedTuple):
    spec: ModelSpec
    trained_model: JobOrArtifact

    def load_model(self, vocab_size: int) -> LanguageModel:
        return self.spec.load(vocab_size, self.trained_model.load_result().data)


class UnigramBaseline(NamedTuple):
    training_metrics: JobOrArtifact  # on the training text

    def load_model(self, vocab_size: int) -> LanguageModel:
        return Unigram(self.training_metrics.load_result().counts)


@dataclass(frozen=True)
class PretrainedModel:
    digest: str
    directory: Path = field(compare=False)

    def load_model(self, vocab_size: int) -> LanguageModel:
        network, _, _ = load_pretrained(self.directory)
        if hash_checkpoint_files(self.directory) != self.digest:
            raise InputError(f"{self.directory} changed during the run. Run again.")
        return network


ScorableModel = LocalModel | UnigramBaseline | PretrainedModel


def score_text(
    model: ScorableModel, device: Device, stored_ids: Artifact[EvaluationIds], scoring: Scoring
) -> DocumentScores:
    text = stored_ids.load_result()
    segments = TokenIds.from_buffer(text.data)
    with use_device(device):
        network = model.load_model(segments.vocab_size).to(device)
        nats = score_documents(network, segments, scoring, text.document_offsets)
    return DocumentScores(
        nats=np.bincount(text.unit_ids, nats).tolist(),
        raw_bytes=text.unit_bytes,
        in_passages=text.in_passages,
        lossy_indices=text.lossy_indices,
    )


def score_minimal_pairs(
    model: ScorableModel, device: Device, stored_ids: Artifact[bytes]
) -> PairCorrectness:
    sentences = TokenIds.from_buffer(stored_ids.load_result())
    with use_device(device):
        correctness = score_pairs(model.load_model(sentences.vocab_size).to(device), sentences)
    return PairCorrectness(
        {
            convention: is_correct.astype(int).tolist()
            for convention, is_correct in correctness.items()
        }
    )
