"""Ablations that change one recipe choice from what the authors' code does."""

from collections.abc import Iterable
from dataclasses import dataclass

from tokclaims.analysis.outputs import CheckInput, Rows, wrap_in_dataframe
from tokclaims.formatting import Phrase
from tokclaims.metrics.intrinsic import excess
from tokclaims.study.released import File
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import Order
from tokclaims.tokenisers.methods import METHOD_NAMES


@dataclass(frozen=True)
class RecipeAblation:
    code_variant: Order
    paper_variant: Order

    def compute_changes(self, results: StudyResults) -> dict[str, float]:
        """Return the differences between the variants, and add them to the claim's table."""
        code_tokens = results.metrics(self.code_variant)["tokens"]
        paper_tokens = results.metrics(self.paper_variant)["tokens"]
        changes = {
            "entries_changed_pct": 100 - results.overlap(self.code_variant, self.paper_variant),
            "tokens_code": code_tokens,
            "tokens_paper": paper_tokens,
            "tokens_changed_pct": excess(code_tokens, paper_tokens),
        }
        if self.code_variant.recipe.search == "top-down":
            changes["rounds_code"] = results.get_tokeniser(self.code_variant).round_count
            changes["rounds_paper"] = results.get_tokeniser(self.paper_variant).round_count
        row = {
            "tokeniser": str(self.code_variant),
            "vocab": self.code_variant.vocab_label,
            **changes,
        }
        title = "Retrained as the code does, and as the paper says"
        results.evidence.table("both-ways", title, [row])
        return changes

    def __str__(self) -> str:
        return f"{self.code_variant}-{self.code_variant.vocab_label}"


@dataclass(frozen=True)
class PruningAblation:
    """A top-down search with a costlier setting, which should give nearly the same vocabulary."""

    baseline: Order
    ablation: Order
    name: str
    min_overlap: str

    def compute_overlap(self, results: StudyResults) -> CheckInput[float]:
        """Return the percentage of the entries of `ablation` that `baseline` also has."""
        baseline_rounds = results.get_tokeniser(self.baseline).round_count
        ablation_rounds = results.get_tokeniser(self.ablation).round_count
        detail = Phrase(
            "{finer:,} rounds against {usual:,}", finer=ablation_rounds, usual=baseline_rounds
        )
        return CheckInput(results.overlap(self.ablation, self.baseline), detail)

    def compute_margin(self, results: StudyResults) -> CheckInput[float]:
        overlap = self.compute_overlap(results)
        return CheckInput(overlap.value - float(self.min_overlap), overlap.detail)

    def __str__(self) -> str:
        return f"{self.baseline}-{self.name}"


@wrap_in_dataframe
def build_margin_table(results: StudyResults, cases: Iterable[PruningAblation]) -> Rows:
    for case in cases:
        with results.evidence.omitting(case):
            recipe = case.ablation.recipe
            yield {
                "tokeniser": str(case.baseline),
                "schedule": recipe.schedule,
                "rate_pct": recipe.rate,
                "overlap": case.compute_overlap(results).value,
                "margin": case.compute_margin(results).value,
            }


@dataclass(frozen=True)
class ReleasedRateAblation:
    """The authors' file at a finer pruning rate, and their main file at the 10% rate."""

    ablation: File
    baseline: File
    rate: str

    def __str__(self) -> str:
        return f"{METHOD_NAMES[self.ablation.method]}-rate-{self.rate}"


@wrap_in_dataframe
def compare_released_ablations(results: StudyResults, ablations: Iterable[File]) -> Rows:
    """Yield each ablation's overlap with its main file, and its tokens on Table 1's windows."""
    for ablation in ablations:
        with results.evidence.omitting(ablation):
            main_file = ablation.without_ablation
            tokens = results.measured(ablation, "windows").metrics["tokens"]
            main_tokens = results.measured(main_file, "windows").metrics["tokens"]
            yield {
                "file": str(ablation),
                "overlap": results.overlap(ablation, main_file),
                "tokens": tokens,
                "tokens_changed_pct": excess(tokens, main_tokens),
            }
