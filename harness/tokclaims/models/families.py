"""The registry of model families, by a profile's `architecture` key."""

from importlib import import_module

from tokclaims.models.family import ModelSpec

#: Values are `module.Class`, relative to this package.
FAMILIES = {
    "gru": "gru.Gru",
    "llama": "llama.Llama",
}
NGRAM_ARCHITECTURE = "ngram"  # count-based, so not a `ModelSpec`


def get_family_class(architecture: str) -> type[ModelSpec]:
    if architecture not in FAMILIES:
        raise ValueError(
            f"architecture must be one of: {', '.join([*FAMILIES, NGRAM_ARCHITECTURE])}"
        )
    module, name = FAMILIES[architecture].split(".")
    return getattr(import_module(f"tokclaims.models.{module}"), name)
