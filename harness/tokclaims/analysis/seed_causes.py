"""Ablations of the seed vocabulary's three choices: candidates, starting counts and cap."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tokclaims.analysis.outputs import CheckInput, Rows, wrap_in_dataframe
from tokclaims.analysis.token_gaps import get_training_columns
from tokclaims.errors import Unavailable
from tokclaims.formatting import Phrase
from tokclaims.metrics.intrinsic import excess
from tokclaims.study.profile import MAIN, Profile
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import Order, order
from tokclaims.tokenisers.methods import BOTTOM_UP_METHODS, TOP_DOWN_METHODS
from tokclaims.tokenisers.recipes import UNLIMITED_SEED_PIECES

#: For each top-down method, the bottom-up method with the same objective.
BOTTOM_UP_COUNTERPARTS = dict(zip(TOP_DOWN_METHODS, BOTTOM_UP_METHODS, strict=True))
_DEFAULT_START_COUNTS = {
    "branching": "distinct",
    "branching+words": "distinct",
    "complete": "corpus",
}


class Gaps(NamedTuple):
    before: float
    after: float


@dataclass(frozen=True)
class SeedAblation:
    """A top-down method from the authors' seed and a changed one, and its bottom-up counterpart."""

    baseline: Order
    ablation: Order
    bottom_up: Order

    @classmethod
    def from_choices(cls, method: str, size: int, share: float = 1, **choices: Any) -> SeedAblation:
        """Return the ablation of `method` that replaces its recipe's fields with `choices`."""
        baseline = order(method, size, share=share)
        return cls(
            baseline=baseline,
            ablation=baseline.but(**choices),
            bottom_up=order(BOTTOM_UP_COUNTERPARTS[method], size, share=share),
        )

    def compute_gaps(self, results: StudyResults) -> Gaps:
        """Return the held-out tokens of `baseline` and `ablation`, in percent over `bottom_up`."""
        ablation_tokens = results.metrics(self.ablation)["tokens"]
        baseline_tokens = results.metrics(self.baseline)["tokens"]
        bottom_up_tokens = results.metrics(self.bottom_up)["tokens"]
        return Gaps(
            before=excess(baseline_tokens, bottom_up_tokens),
            after=excess(ablation_tokens, bottom_up_tokens),
        )

    def compute_margin(self, results: StudyResults) -> CheckInput[float]:
        """Return the percentage of the gap that the ablation closes."""
        gaps = self.compute_gaps(results)
        if gaps.before <= 0:
            raise Unavailable(f"the authors' seed leaves {self.baseline} no gap to close")
        template = "the gap goes from {before:+.2f}% to {after:+.2f}%"
        detail = Phrase(template, before=gaps.before, after=gaps.after)
        return CheckInput(100 * (gaps.before - gaps.after) / gaps.before, detail)

    def __str__(self) -> str:
        return str(self.baseline)


def list_seed_ablations(profile: Profile, share: float) -> list[SeedAblation]:
    """Return the ablations at the largest size, trained on the first `share` of the corpus.

    Starting counts vary only for UnigramLM, because TopDownComp has no probabilities.
    """
    ablations = []
    for method in TOP_DOWN_METHODS:
        choice_sets: list[dict[str, Any]] = [{}, {"seed_pieces": UNLIMITED_SEED_PIECES}]
        choice_sets += [{"seed": "branching+words"}, {"seed": "complete"}]
        if method == "unigramlm":
            opposite_counts = {"distinct": "corpus", "corpus": "distinct"}
            choice_sets += [
                {"seed": seed, "start_counts": opposite_counts[default_counts]}
                for seed, default_counts in _DEFAULT_START_COUNTS.items()
            ]
        ablations += [
            SeedAblation.from_choices(method, profile.max_vocab_size, share, **choices)
            for choices in choice_sets
        ]
    return ablations


def list_all_seed_ablations(profile: Profile) -> list[SeedAblation]:
    return [
        ablation
        for share in profile.corpus_shares
        for ablation in list_seed_ablations(profile, share)
    ]


@wrap_in_dataframe
def build_seed_ablation_table(results: StudyResults) -> Rows:
    for share in results.study.list_distinct_shares(MAIN):
        for case in list_seed_ablations(results.study.profile, share):
            tokeniser = case.ablation
            recipe = tokeniser.recipe
            label = f"{tokeniser} without the cap" if tokeniser.is_uncapped else str(tokeniser)
            with results.evidence.omitting(label):
                start_counts = recipe.start_counts or _DEFAULT_START_COUNTS[recipe.seed]
                yield get_training_columns(results, MAIN, share) | {
                    "vocab": tokeniser.vocab_label,
                    "top_down": str(tokeniser),
                    "candidates": recipe.seed,
                    "start_counts": start_counts if recipe.objective == "likelihood" else "",
                    "cap": "lifted" if tokeniser.is_uncapped else "kept",
                    "gap": case.compute_gaps(results).after,
                }
