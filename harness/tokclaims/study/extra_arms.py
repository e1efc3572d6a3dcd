"""The arms that a model table adds with `extra_tokenisers`."""

from collections.abc import Sequence
from dataclasses import replace

from tokclaims.study.downstream import Arm
from tokclaims.study.profile import MAIN, Profile
from tokclaims.study.released import select_file
from tokclaims.study.requirements import TokeniserSource
from tokclaims.study.retrained import order


def list_extra_arms(profile: Profile, models: Sequence[str]) -> list[Arm]:
    return [
        Arm(model, _select_tokeniser(name, vocab_size))
        for model in models
        if (settings := profile.trained_models.get(model))
        for vocab_size in settings.vocab_sizes
        for name in settings.extra_tokenisers
    ]


def _select_tokeniser(name: str, vocab_size: int) -> TokeniserSource:
    """Return the released file for a `name` of the form METHOD-ABLATION, or else retrain it."""
    method, _, ablation = name.partition("-")
    if ablation:
        return replace(select_file(method, vocab_size, MAIN), ablation=ablation)
    return order(method, vocab_size)
