"""Running all the work that claims declare in parallel, before the first check."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from tokclaims.engine.jobs import Job
from tokclaims.errors import Unavailable
from tokclaims.study.downstream import Arm, list_training_jobs, uses_checkpoints
from tokclaims.study.profile import Profile
from tokclaims.study.requirements import Requirement, TokeniserSource
from tokclaims.study.study_run import StudyRun
from tokclaims.tokenisers.trained import TrainedTokeniser
lazy from tokclaims.models.devices import check_gpu


def list_tokenisers(profile: Profile, requirements: list[Requirement]) -> list[TokeniserSource]:
    """Return the tokenisers that are required directly, or for a model to be trained on."""
    tokenisers = [item for item in requirements if isinstance(item, TokeniserSource)]
    arms = [item for item in requirements if isinstance(item, Arm)]
    tokenisers += [arm.tokeniser for arm in arms if not uses_checkpoints(profile, arm)]
    return list(dict.fromkeys(tokenisers))


def run_requirements(study: StudyRun, requirements: list[Requirement]) -> None:
    """Run the jobs of `requirements`, skipping any without evidence, whose check will report it.

    A model is trained only if its tokeniser fills the vocabulary, and a tokeniser with a
    precondition only if that holds. So those run in a later stage. Models are trained seed by seed,
    so that an interrupted study has whole seeds.
    """
    first_stage: list[Job[Any]] = []
    deferred: list[Requirement] = []
    tokenisers = list_tokenisers(study.profile, requirements)
    for requirement in dict.fromkeys([*tokenisers, *requirements]):
        with suppress(Unavailable):
            precondition_jobs = [
                job
                for tokeniser in requirement.tokenisers
                if (job := tokeniser.build_precondition_job(study))
            ]
            if precondition_jobs or isinstance(requirement, Arm):
                deferred.append(requirement)
                first_stage += precondition_jobs
            else:
                first_stage += requirement.list_jobs(study)
    if _uses_gpu(study.profile, requirements) and study.executor.has_missing_jobs(first_stage):
        study.executor.run_gpu_check(check_gpu)
    study.executor.run_jobs(first_stage)
    feasible = list(_iter_feasible_requirements(study, deferred))
    training_jobs = _list_training_jobs_by_seed(study, feasible)
    # Jobs start as they become ready, so the order holds only if the token ids exist already.
    study.executor.run_jobs(job for run in training_jobs for job in run.get_dependencies())
    study.executor.run_jobs([*training_jobs, *_iter_jobs(study, feasible)])


def load_tokeniser(study: StudyRun, source: TokeniserSource) -> TrainedTokeniser:
    """Return the tokeniser of `source`, training it if necessary. May raise `Unavailable`."""
    _check_precondition(study, source)
    stored = source.build_input(study)
    if isinstance(stored, Job):
        tokeniser = study.executor.get_result(stored)
    else:
        tokeniser = study.executor.load_artifact(stored)
    source.check_tokeniser(study, tokeniser)
    return tokeniser


def check_gpus(study: StudyRun, requirements: list[Requirement]) -> None:
    """Fail before a long download if a model needs a GPU that does not work."""
    if _uses_gpu(study.profile, requirements):
        study.executor.run_gpu_check(check_gpu)


def _iter_feasible_requirements(
    study: StudyRun, requirements: Iterable[Requirement]
) -> Iterator[Requirement]:
    for requirement in requirements:
        with suppress(Unavailable):
            if not isinstance(requirement, Arm):
                for tokeniser in requirement.tokenisers:
                    _check_precondition(study, tokeniser)
            elif not uses_checkpoints(study.profile, requirement):
                load_tokeniser(study, requirement.tokeniser)
            yield requirement


def _iter_jobs(study: StudyRun, requirements: Iterable[Requirement]) -> Iterator[Job[Any]]:
    for requirement in requirements:
        with suppress(Unavailable):
            yield from requirement.list_jobs(study)


def _list_training_jobs_by_seed(
    study: StudyRun, requirements: Iterable[Requirement]
) -> list[Job[Any]]:
    """Return the training jobs of every arm's first seed, then those of its second, and so on."""
    jobs_by_arm = []
    for arm in (requirement for requirement in requirements if isinstance(requirement, Arm)):
        with suppress(Unavailable):
            jobs_by_arm.append(list_training_jobs(study, arm))
    return [job for seed_jobs in zip_longest(*jobs_by_arm) for job in seed_jobs if job]


def _check_precondition(study: StudyRun, source: TokeniserSource) -> None:
    if job := source.build_precondition_job(study):
        source.check_precondition(study.executor.get_result(job))


def _uses_gpu(profile: Profile, requirements: list[Requirement]) -> bool:
    models = profile.trained_models
    gpu_models = {name for name, model in models.items() if model.spec.device == "cuda"}
    return any(isinstance(item, Arm) and item.model in gpu_models for item in requirements)
