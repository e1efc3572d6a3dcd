"""What the seed does in the authors' own files: swaps, their seed ablation, and missing words."""

from itertools import product

from tokclaims.analysis.model_tables import estimate_contrast
from tokclaims.analysis.outputs import CheckInput, Rows, wrap_in_dataframe
from tokclaims.analysis.paired_scores import get_paired_scores
from tokclaims.analysis.seed_causes import BOTTOM_UP_COUNTERPARTS
from tokclaims.errors import Unavailable
from tokclaims.formatting import Phrase
from tokclaims.metrics.intrinsic import excess
from tokclaims.study.downstream import Arm
from tokclaims.study.measures import CoverageAuditSpec, MeasureSpec
from tokclaims.study.profile import MAIN, Profile
from tokclaims.study.released import FILES, SEED_ABLATIONS, File
from tokclaims.study.results import StudyResults
from tokclaims.study.swapped import SwapCurveSpec, SwappedFile
from tokclaims.tokenisers.methods import BOTTOM_UP_METHODS, METHOD_NAMES, TOP_DOWN_METHODS

SWAP_CURVE_SPECS = [
    SwapCurveSpec(top_down=File(top_down, "128k"), bottom_up=File(bottom_up, "128k"))
    for top_down, bottom_up in BOTTOM_UP_COUNTERPARTS.items()
]


def compute_closed_share(results: StudyResults, spec: SwapCurveSpec) -> CheckInput[float]:
    """Return the percentage of the gap that all the swaps close, against the control."""
    curve = results.run_spec(spec)
    before = excess(curve.top_down_tokens[0], curve.bottom_up_tokens[0])
    after = excess(curve.top_down_tokens[-1], curve.bottom_up_tokens[-1])
    if before <= 0:
        raise Unavailable(f"{spec.top_down} has no gap to close")
    template = "{swaps:,} swaps take the gap from {before:+.2f}% to {after:+.2f}% over the control"
    detail = Phrase(template, swaps=curve.swap_counts[-1], before=before, after=after)
    return CheckInput(100 * (before - after) / before, detail)


@wrap_in_dataframe
def build_swap_table(results: StudyResults, spec: SwapCurveSpec) -> Rows:
    """Yield, in percent, the gap to the unchanged bottom-up file and the control's change."""
    curve = results.run_spec(spec)
    reference = curve.bottom_up_tokens[0]
    for swap_count, top_down, control in list(zip(*curve, strict=True))[1:]:
        yield {
            "top_down": str(spec),
            "swaps": swap_count,
            "original_gap": excess(curve.top_down_tokens[0], reference),
            "gap": excess(top_down, reference),
            "control": excess(control, reference),
            "gap_over_control": excess(top_down, control),
        }


def list_ngram_pairs(profile: Profile) -> list[tuple[Arm, Arm]]:
    """Return (bottom-up, top-down) arms for the original, swapped and SentencePiece files."""
    pairs = []
    for ablation, model in product(SEED_ABLATIONS, profile.list_ngram_models(MAIN)):
        original = ablation.without_ablation
        bottom_up = Arm(model, File(BOTTOM_UP_COUNTERPARTS[original.method], "128k"))
        pairs += [
            (bottom_up, Arm(model, top_down))
            for top_down in (original, SwappedFile(original), ablation)
        ]
    return pairs


@wrap_in_dataframe
def build_ngram_table(results: StudyResults) -> Rows:
    """Yield each top-down arm's bits per byte minus those of its bottom-up counterpart."""
    profile = results.study.profile
    for bottom_up, top_down in list_ngram_pairs(profile):
        file = top_down.tokeniser
        with results.evidence.omitting(file):
            scores = get_paired_scores(results, [bottom_up, top_down], profile.languages[0])
            is_swapped = isinstance(file, SwappedFile)
            yield {
                "model": top_down.model,
                "top_down": str(file),
                "bottom_up": str(bottom_up.tokeniser),
                "swaps": results.get_tokeniser(file).round_count if is_swapped else 0,
                "bits_per_byte": scores.bits_per_byte[1].mean(),
                **estimate_contrast(scores, [-1, 1], has_seeds=False),
            }


def list_ablation_measure_specs() -> list[MeasureSpec]:
    main_files = [File(method, "128k") for method in (*BOTTOM_UP_METHODS, *TOP_DOWN_METHODS)]
    return [MeasureSpec(file, "windows") for file in main_files + SEED_ABLATIONS]


@wrap_in_dataframe
def build_released_ablation_table(results: StudyResults) -> Rows:
    """Yield the authors' 128k top-down files, from the paper's seed and from SentencePiece's."""

    def get_metrics(file: File) -> dict[str, float]:
        return results.measured(file, "windows").metrics

    bpe_tokens = get_metrics(File("bpe", "128k"))["tokens"]
    for ablation in SEED_ABLATIONS:
        for file in (ablation.without_ablation, ablation):
            with results.evidence.omitting(file):
                metrics = get_metrics(file)
                bottom_up_file = File(BOTTOM_UP_COUNTERPARTS[file.method], "128k")
                bottom_up_tokens = get_metrics(bottom_up_file)["tokens"]
                yield {
                    "tokeniser": METHOD_NAMES[file.method],
                    "seed": "SentencePiece's" if file.ablation else "the paper's",
                    "gap": excess(metrics["tokens"], bottom_up_tokens),
                    "over_bpe_pct": excess(metrics["tokens"], bpe_tokens),
                } | metrics


def list_coverage_audit_specs() -> list[CoverageAuditSpec]:
    top_down_files = [file for file in FILES if file.method in TOP_DOWN_METHODS]
    return list(map(CoverageAuditSpec, top_down_files + SEED_ABLATIONS))


@wrap_in_dataframe
def build_released_coverage_table(results: StudyResults) -> Rows:
    for spec in list_coverage_audit_specs():
        with results.evidence.omitting(spec.tokeniser):
            audit = results.run_spec(spec)
            for rank, (pretoken, count) in enumerate(audit.most_frequent_missing.items(), 1):
                row = {"file": str(spec.tokeniser), "lacked_pct": audit.missing_pct}
                yield row | {"rank": rank, "word": pretoken, "occurrences": count}
