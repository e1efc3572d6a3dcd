"""Estimates of what a list of requirements would download and train, without running it."""

from typing import NamedTuple

from tokclaims.study.download_plan import filter_feasible, plan_downloads
from tokclaims.study.downstream import Arm
from tokclaims.study.requirements import Requirement
from tokclaims.study.retrained import Order
from tokclaims.study.scheduling import list_tokenisers
from tokclaims.study.study_run import StudyRun


class TrainingRun(NamedTuple):
    """One seed of one neural model."""

    model: str
    text: str
    vocab_size: int
    parameter_count: int
    token_count: int
    flops: float
    device: str


class CostEstimate(NamedTuple):
    download_bytes: int
    tokeniser_count: int
    training_runs: list[TrainingRun]


def estimate_cost(study: StudyRun, requirements: list[Requirement]) -> CostEstimate:
    """Estimate the cost of `requirements`, excluding cached downloads but not cached jobs."""
    requirements = filter_feasible(study, requirements)
    return CostEstimate(
        download_bytes=sum(
            evidence.status.bytes_to_fetch for evidence in plan_downloads(study, requirements)
        ),
        tokeniser_count=len(list_orders(study, requirements)),
        training_runs=list_training_runs(study, requirements),
    )


def list_orders(study: StudyRun, requirements: list[Requirement]) -> list[Order]:
    """Return the tokenisers that the study trains."""
    tokenisers = list_tokenisers(study.profile, requirements)
    return [tokeniser for tokeniser in tokenisers if isinstance(tokeniser, Order)]


def list_training_runs(study: StudyRun, requirements: list[Requirement]) -> list[TrainingRun]:
    runs = []
    for arm in (requirement for requirement in requirements if isinstance(requirement, Arm)):
        model = study.profile.trained_models.get(arm.model)
        if model and not model.checkpoint:
            run = TrainingRun(
                model=arm.model,
                text=arm.tokeniser.text,
                vocab_size=arm.tokeniser.vocab_size,
                parameter_count=model.spec.parameters(arm.tokeniser.model_vocab_size),
                token_count=model.spec.estimate_training_tokens(),
                flops=float(model.spec.estimate_flops(arm.tokeniser.model_vocab_size)),
                device=model.spec.device,
            )
            runs += [run] * len(model.seeds)
    return runs
