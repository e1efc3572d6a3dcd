"""Tables of model scores that a claim reports for the released and the retrained tokenisers."""

from claims.shared import create_difference_plot
from tokclaims.analysis import model_tables
from tokclaims.analysis.bits_per_byte import OBJECTIVE_MATCHED_PAIRS
from tokclaims.study.profile import MAIN, MIX, Profile
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import SEED_VOCABULARIES
from tokclaims.verdicts import View


def report_ngram_orders(results: StudyResults, profile: Profile, prefix: str = "") -> None:
    """Add the scores and differences of every order, on the tokenisers that `profile` selects."""
    models = profile.list_ngram_models(MAIN)
    origins = model_tables.describe_origins(profile, models)
    view = View(hide=["language", "scored_bytes"], across="model", values=["bits_per_byte"])
    scores = model_tables.build_score_table(results, models, profile=profile)
    title = f"Held-out bits per byte with the {origins} tokenisers, for each order"
    results.evidence.table(f"{prefix}scores", title, scores, view=view)
    title = f"Top-down minus bottom-up in bits per byte ({origins}), with 95% intervals"
    plot = create_difference_plot(
        f"{prefix}ngram-differences", "model", ["seed_vocabulary", "difference"], origins
    )
    for seed in SEED_VOCABULARIES:
        if models := profile.list_ngram_models(MAIN, complete_seed=seed == "complete"):
            table = model_tables.build_difference_table(
                results, models, MAIN, seed, OBJECTIVE_MATCHED_PAIRS, profile
            )
            results.evidence.table(f"{prefix}differences", title, table, plot=plot)


def report_mix_models(
    results: StudyResults, profile: Profile, models: list[str], prefix: str = ""
) -> None:
    """Add the scores and differences of `models`, on the tokenisers that `profile` selects."""
    origins = model_tables.describe_origins(profile, models)
    scores = model_tables.build_score_table(results, models, MIX, profile)
    hidden_columns = [
        key for key in ("sd", "by_seed", "unigram_model", "scored_bytes") if key in scores
    ]
    view = View(hide=hidden_columns, across="language", values=["bits_per_byte"])
    title = f"Held-out bits per byte of the multilingual models, with the {origins} tokenisers"
    results.evidence.table(f"{prefix}scores", title, scores, view=view)
    name = f"{prefix}multilingual-differences"
    plot = create_difference_plot(name, "language", ["difference"], origins)
    title = f"Top-down minus bottom-up in bits per byte ({origins}), with 95% intervals"
    table = model_tables.build_difference_table(
        results, profile.drop_variants(models), MIX, profile=profile
    )
    results.evidence.table(f"{prefix}differences", title, table, plot=plot)
