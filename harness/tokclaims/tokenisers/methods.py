"""The registry of tokeniser methods. Every command and study looks its methods up here."""

from dataclasses import replace
from typing import Any, NamedTuple

from tokclaims.tokenisers.recipes import Recipe


class Method(NamedTuple):
    name: str
    default_recipe: Recipe  # used by `tokclaims train`
    #: The recipe fields in which the authors' code differs; None for a method not in the paper.
    authors_overrides: dict[str, Any] | None = None

    @property
    def study_recipe(self) -> Recipe:
        """The recipe of the authors' code, except that every vocabulary has all 256 bytes."""
        return replace(self.default_recipe, **self.authors_overrides or {})


_OVERLAPPING: dict[str, Any] = {"self_pairs": "overlapping"}

METHODS = {
    # BPE counts self-pairs as `tokenizers` does, so that their merges are equal.
    "bpe": Method("BPE", Recipe("bottom-up", "compression", **_OVERLAPPING), {}),
    "bottomupll": Method("BottomUpLL", Recipe("bottom-up", "likelihood"), _OVERLAPPING),
    "bottomupll-approx": Method(
        "BottomUpLL-approx", Recipe("bottom-up", "approximate likelihood"), _OVERLAPPING
    ),
    "topdowncomp": Method(
        "TopDownComp",
        Recipe("top-down", "compression"),
        {"seed": "branching", "schedule": "excess"},
    ),
    "unigramlm": Method(
        "UnigramLM", Recipe("top-down", "likelihood"), {"seed": "branching", "cost": "stock"}
    ),
    "convex": Method("Convex", Recipe("convex", "compression")),
}

METHOD_NAMES = {key: method.name for key, method in METHODS.items()}
PAPER_METHODS = tuple(
    key for key, method in METHODS.items() if method.authors_overrides is not None
)
# The paper's two-by-two design. In each pair, the compression method comes first.
BOTTOM_UP_METHODS = ("bpe", "bottomupll")
TOP_DOWN_METHODS = ("topdowncomp", "unigramlm")
MAIN_METHODS = ("bpe", "topdowncomp", "bottomupll", "unigramlm")  # in the paper's order
