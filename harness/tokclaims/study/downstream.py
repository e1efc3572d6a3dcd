"""Language models on a study's tokenisers: the jobs that train and score them."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

from tokclaims.data.mixing import build_interleaved_shards, take_first_bytes, take_first_fraction
from tokclaims.data.sources.benchmarks import MinimalPairs
from tokclaims.data.text import Text, require_raw_text
from tokclaims.engine.artifacts import Artifact
from tokclaims.engine.jobs import Job
from tokclaims.errors import InputError, Unavailable
from tokclaims.formatting import Phrase
from tokclaims.models.family import TrainedModel
from tokclaims.models.neural import NeuralFamily
from tokclaims.study.jobs.measuring import build_measure_job
from tokclaims.study.jobs.model_results import DocumentScores, PairCorrectness
from tokclaims.study.jobs.model_scoring import (
    LocalModel,
    PretrainedModel,
    ScorableModel,
    UnigramBaseline,
    score_minimal_pairs,
    score_text,
)
from tokclaims.study.jobs.model_training import train_model
from tokclaims.study.jobs.neural_training import train_neural_model
from tokclaims.study.jobs.ngram_scoring import NGramRequest, score_with_ngrams
from tokclaims.study.jobs.text_encoding import (
    encode_evaluation_text,
    encode_minimal_pairs,
    encode_training_text,
)
from tokclaims.study.profile import MIX, Profile
from tokclaims.study.requirements import Requirement, TokeniserInput, TokeniserSource
from tokclaims.study.study_run import StudyRun
from tokclaims.study.user_files import UserFile
from tokclaims.tokenisers.trained import TrainedTokeniser

_BUDGET_TEMPLATES = {
    "tokens": "{tokens:,} tokens",
    "text_bytes": "{text_bytes:MB}",
    "epochs": "all text",
}


class Benchmark(NamedTuple):
    name: str
    language: str

    def __str__(self) -> str:
        return f"{self.name}-{self.language}"


BENCHMARKS = [
    Benchmark("blimp", "eng"),
    *(Benchmark("multiblimp", language) for language in ("eng", "deu", "spa", "tur")),
    Benchmark("zhoblimp", "cmn"),
]


@dataclass(frozen=True)
class Arm(Requirement):
    """The profile's model named `model`, on `tokeniser`, at each of its seeds."""

    model: str
    tokeniser: TokeniserSource

    @property
    def tokenisers(self) -> tuple[TokeniserSource, ...]:
        return (self.tokeniser,)

    @property
    def study_text(self) -> str:
        return self.tokeniser.text

    def uses_neural_model(self, profile: Profile) -> bool:
        return self.model in profile.trained_models

    def list_jobs(self, study: StudyRun) -> Iterator[Job[Any]]:
        languages = study.profile.get_languages(self.tokeniser.text)
        for language in languages:
            yield from build_score_jobs(study, self, language)
        if self.model not in study.profile.trained_models:
            return
        baseline = build_baseline(study, self)
        yield from (build_score_job(study, self, baseline, language) for language in languages)
        models = [*build_models(study, self), baseline]
        for benchmark in list_benchmarks(study.profile, self):
            with suppress(Unavailable):
                yield from (build_pair_job(study, self, model, benchmark) for model in models)

    def __str__(self) -> str:
        return f"{self.model} on {self.tokeniser} at {self.tokeniser.vocab_label}"


def uses_checkpoints(profile: Profile, arm: Arm) -> bool:
    """Return whether `arm` scores existing models, which bring their own tokenisers."""
    settings = profile.trained_models.get(arm.model)
    return bool(settings and settings.checkpoint)


def format_checkpoint_name(template: str, tokeniser: TokeniserSource, seed: int) -> str:
    return template.format(
        method=tokeniser.method, size=tokeniser.vocab_size, text=tokeniser.text, seed=seed
    )


def list_benchmarks(profile: Profile, arm: Arm) -> list[Benchmark]:
    """Return BLiMP for an English `arm` and all three for a multilingual one, as in the paper.

    No table reports minimal pairs for a user's file, so it has none.
    """
    settings = profile.trained_models.get(arm.model)
    if not (settings and settings.minimal_pairs) or isinstance(arm.tokeniser, UserFile):
        return []
    if arm.tokeniser.text == MIX:
        return [benchmark for benchmark in BENCHMARKS if benchmark.language in profile.languages]
    return BENCHMARKS[:1] if profile.languages[0] == "eng" else []


def build_models(study: StudyRun, arm: Arm) -> list[LocalModel | PretrainedModel]:
    """Return the neural model of `arm` for each seed of the profile."""
    return [build_model(study, arm, seed) for seed in study.profile.trained_models[arm.model].seeds]


def build_model(study: StudyRun, arm: Arm, seed: int) -> LocalModel | PretrainedModel:
    settings = study.profile.trained_models[arm.model]
    settings.spec.require_libraries()
    source = arm.tokeniser
    if settings.checkpoint:
        if isinstance(source, UserFile):
            raise Unavailable(needs="a model that is trained here, not existing checkpoints")
        name = format_checkpoint_name(settings.checkpoint, source, seed)
        label = f"{arm.model}/{source.text}/{source}-{source.vocab_size}-{seed}"
        return study.inputs.get_pretrained_model(name, settings.revision, label)
    return LocalModel(settings.spec, _build_training_job(study, arm, seed))


def list_training_jobs(study: StudyRun, arm: Arm) -> list[Job[TrainedModel]]:
    """Return the job that trains each seed of `arm`. An n-gram model or a checkpoint has none."""
    if arm.model not in study.profile.trained_models:
        return []
    models = build_models(study, arm)
    return [model.trained_model for model in models if isinstance(model, LocalModel)]


def _build_training_job(study: StudyRun, arm: Arm, seed: int) -> Job[TrainedModel]:
    spec = study.profile.trained_models[arm.model].spec
    tokeniser = arm.tokeniser.build_model_input(study)
    shards = build_interleaved_shards(study.get_model_training_texts(arm.tokeniser.text))
    if not shards:
        raise InputError("There is no text to train on: every document is empty.")
    job = Job(
        train_model,
        arguments=(spec, tokeniser, shards, seed),
        extra_modules=spec.list_dynamic_modules(),
        resumable=True,
        on_gpu=spec.device == "cuda",
    )
    if not isinstance(spec, NeuralFamily):
        return job
    shard_ids = tuple(
        Job(encode_training_text, (tokeniser, shard, spec.chunk_bytes)) for shard in shards
    )
    return replace(job, function=train_neural_model, arguments=(spec, shard_ids, seed))


def build_baseline(study: StudyRun, arm: Arm) -> UnigramBaseline:
    """Return the unigram model of token frequencies in the training text of `arm`."""
    model = build_model(study, arm, study.profile.trained_models[arm.model].seeds[0])
    training_text = study.get_tokeniser_training_text(arm.tokeniser.text)
    return UnigramBaseline(build_measure_job(_get_tokeniser(study, arm, model), training_text))


def _get_tokeniser(study: StudyRun, arm: Arm, model: ScorableModel) -> TokeniserInput:
    """Return the tokeniser of `model`. An existing checkpoint has its own."""
    if not uses_checkpoints(study.profile, arm):
        return arm.tokeniser.build_model_input(study)
    if not isinstance(model, PretrainedModel):
        model = build_model(study, arm, study.profile.trained_models[arm.model].seeds[0])
    data = (cast(PretrainedModel, model).directory / "tokenizer.json").read_bytes()
    return study.executor.store_artifact(TrainedTokeniser(data))


def build_score_jobs(study: StudyRun, arm: Arm, language: str) -> list[Job[DocumentScores]]:
    """Return one job for each seed of a neural model, or the one job of an n-gram model."""
    if arm.model not in study.profile.models:
        raise Unavailable(needs=f"a profile with a model named {arm.model}")
    if arm.model in study.profile.trained_models:
        return [build_score_job(study, arm, model, language) for model in build_models(study, arm)]
    training_text = _get_ngram_training_text(study, arm)
    request = NGramRequest(
        order=study.profile.ngram_models[arm.model].order,
        held_out=require_raw_text(study.corpus(language).held_out),
    )
    arguments = arm.tokeniser.build_model_input(study), training_text, request
    return [Job(score_with_ngrams, arguments, batched=True)]


def build_score_job(
    study: StudyRun, arm: Arm, model: ScorableModel, language: str
) -> Job[DocumentScores]:
    settings = study.profile.trained_models[arm.model]
    text = require_raw_text(study.corpus(language).held_out)
    byte_count = math.ceil((settings.held_out_kilobytes or 0) * 1000) or text.size
    if not settings.slices:
        text = take_first_bytes(text, byte_count)
    tokeniser = _get_tokeniser(study, arm, model)
    ids = Job(encode_evaluation_text, (tokeniser, text, byte_count, settings.slices))
    arguments = ids, settings.scoring
    return _build_inference_job(study, arm, score_text, model=model, arguments=arguments)


def build_pair_job(
    study: StudyRun, arm: Arm, model: ScorableModel, benchmark: Benchmark
) -> Job[PairCorrectness]:
    tokeniser = _get_tokeniser(study, arm, model)
    ids = Job(encode_minimal_pairs, (tokeniser, get_pairs(study, arm, benchmark)))
    return _build_inference_job(study, arm, score_minimal_pairs, model=model, arguments=(ids,))


def get_pairs(study: StudyRun, arm: Arm, benchmark: Benchmark) -> Artifact[MinimalPairs]:
    max_pair_count = study.profile.trained_models[arm.model].minimal_pairs or 0
    return study.inputs.get_minimal_pairs(benchmark.name, benchmark.language, max_pair_count)


def describe_model(study: StudyRun, arm: Arm) -> list[Phrase]:
    """Return the phrases that the model of `arm` adds to a claim's evidence boundary."""
    if ngram_settings := study.profile.ngram_models.get(arm.model):
        template = "a {order}-gram model of {counted:MB}, which is not the paper's kind of model"
        byte_count = _get_ngram_training_text(study, arm).size
        return [Phrase(template, order=ngram_settings.order, counted=byte_count)]
    settings = study.profile.trained_models[arm.model]
    if settings.checkpoint:
        model_phrase = Phrase("existing checkpoints of the {model} model", model=arm.model)
    else:
        unit, amount = settings.spec.get_training_budget()
        model_phrase = Phrase(
            "a {family} of {parameters:,} parameters, trained on " + _BUDGET_TEMPLATES[unit],
            family=settings.spec.title,
            parameters=settings.spec.parameters(arm.tokeniser.model_vocab_size),
            **{unit: amount},
        )
    seed_count = len(settings.seeds)
    seeds_template = "{seeds} paired seeds" if seed_count > 1 else "{seeds} seed"
    return [model_phrase, Phrase(seeds_template, seeds=seed_count)]


def _get_ngram_training_text(study: StudyRun, arm: Arm) -> Text:
    texts = study.get_model_training_texts(arm.tokeniser.text)
    max_bytes = (study.profile.ngram_models[arm.model].train_megabytes or math.inf) * 1e6
    share = min(max_bytes / sum(text.size for text in texts), 1)
    return sum((take_first_fraction(text, share) for text in texts), Text())


def _build_inference_job[R](
    study: StudyRun,
    arm: Arm,
    job_function: Callable[..., R],
    model: ScorableModel,
    arguments: tuple[Any, ...],
) -> Job[R]:
    settings = study.profile.trained_models[arm.model]
    device = "cpu" if isinstance(model, UnigramBaseline) else settings.spec.device
    return Job(
        job_function,
        arguments=(model, device, *arguments),
        extra_modules=settings.spec.list_dynamic_modules(),
        on_gpu=device == "cuda",
    )
