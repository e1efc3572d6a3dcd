"""Each search's distance from a lower bound on the token count under any vocabulary."""

from dataclasses import dataclass

from tokclaims.analysis.outputs import CheckInput, Rows, wrap_in_dataframe
from tokclaims.formatting import Phrase
from tokclaims.metrics.intrinsic import excess
from tokclaims.study.measures import MeasureSpec
from tokclaims.study.profile import Profile
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import LowerBoundSpec, Order, order
from tokclaims.tokenisers.methods import METHODS, TOP_DOWN_METHODS


@dataclass(frozen=True)
class BoundDistance:
    """The percentage by which a tokeniser's training token count exceeds the lower bound."""

    tokeniser: Order
    measure_spec: MeasureSpec
    bound_spec: LowerBoundSpec

    @classmethod
    def from_order(cls, tokeniser: Order) -> BoundDistance:
        return cls(
            tokeniser,
            MeasureSpec(tokeniser, "training", tokeniser.share),
            LowerBoundSpec(tokeniser.size),
        )

    def compute_margin(self, results: StudyResults) -> CheckInput[float]:
        tokens = results.run_spec(self.measure_spec).metrics["tokens"]
        bound = results.run_spec(self.bound_spec).token_count
        template = "{tokens:,} training tokens, and a bound of {bound:,}"
        return CheckInput(excess(tokens, bound), Phrase(template, tokens=tokens, bound=bound))

    def __str__(self) -> str:
        return f"{self.tokeniser.vocab_label}-{self.tokeniser}"


def build_complete_convex_order(size: int) -> Order:
    """Return Convex with every piece as a candidate, which best fits the training text."""
    return order("convex", size).but(seed="complete")


def list_bound_distances(profile: Profile) -> list[BoundDistance]:
    """Return each method by the authors' recipe, the complete seed and the default recipe."""
    return [
        BoundDistance.from_order(tokeniser)
        for size in profile.sizes
        for tokeniser in (
            *(order(method, size) for method in METHODS),
            *(order(method, size, "complete") for method in TOP_DOWN_METHODS),
            *(Order(method, size, METHODS[method].default_recipe) for method in TOP_DOWN_METHODS),
            build_complete_convex_order(size),
        )
    ]


@wrap_in_dataframe
def build_distance_table(results: StudyResults) -> Rows:
    for case in list_bound_distances(results.study.profile):
        tokeniser = case.tokeniser
        vocab = tokeniser.vocab_label
        with results.evidence.omitting(f"{tokeniser} at {vocab}"):
            distance = case.compute_margin(results)
            held_out_tokens = results.metrics(tokeniser)["tokens"]
            bpe_tokens = results.metrics(order("bpe", tokeniser.size))["tokens"]
            is_bottom_up = tokeniser.recipe.search == "bottom-up"
            yield {
                "vocab": vocab,
                "thousand_entries": tokeniser.size / 1000,
                "tokeniser": str(tokeniser),
                "seed_vocabulary": "" if is_bottom_up else tokeniser.recipe.seed,
                "training_tokens": distance.detail.fields["tokens"],
                "bound": distance.detail.fields["bound"],
                "distance_pct": distance.value,
                "held_out_tokens": held_out_tokens,
                "held_out_over_bpe_pct": excess(held_out_tokens, bpe_tokens),
            }
