"""`tokclaims plan`: describe what a study would fetch and train, without running it."""

import pandas as pd

from tokclaims.formatting import format_megabytes, format_table, format_vocab_size
from tokclaims.study.costs import TrainingRun, list_orders, list_training_runs
from tokclaims.study.download_plan import filter_feasible, plan_downloads
from tokclaims.study.downstream import Arm
from tokclaims.study.requirements import Requirement
from tokclaims.study.study_run import StudyRun


def format_plan(study: StudyRun, requirements: list[Requirement]) -> str:
    requirements = filter_feasible(study, requirements)
    downloads = pd.DataFrame(
        [(download.role, *download.status) for download in plan_downloads(study, requirements)],
        columns=["Evidence", "Where", "bytes"],
    )
    download_bytes = downloads["bytes"].sum()
    download_size = f"about {format_megabytes(download_bytes)}, and only with --fetch"
    orders = list_orders(study, requirements)
    vocab_sizes = sorted({order.size for order in orders})
    ngram_arms = {
        requirement
        for requirement in requirements
        if isinstance(requirement, Arm) and requirement.model in study.profile.ngram_models
    }
    runs = _tabulate_runs(list_training_runs(study, requirements))
    flops = runs["FLOPs"].sum()
    paragraphs = [
        f"Study {study.name}",
        _format_frame(_summarise_downloads(downloads)),
        f"To fetch: {download_size if download_bytes else 'nothing'}.",
        f"Tokenisers: {len(orders)} at {', '.join(map(format_vocab_size, vocab_sizes))}.",
        _format_frame(runs.assign(FLOPs=runs["FLOPs"].map("{:.2e}".format))),
        f"N-gram models: {len(ngram_arms)}." if ngram_arms else "",
        f"Models: {runs['Runs'].sum()} runs, about {flops:.2e} FLOPs." if flops else "",
        "Stored work is not repeated.",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _summarise_downloads(downloads: pd.DataFrame) -> pd.DataFrame:
    totals = downloads.groupby(["Evidence", "Where"], sort=False)["bytes"].agg(["size", "sum"])
    return pd.DataFrame({"Files": totals["size"], "To fetch": totals["sum"].map(format_megabytes)})


def _tabulate_runs(runs: list[TrainingRun]) -> pd.DataFrame:
    rows = [
        (
            run.model,
            run.text,
            format_vocab_size(run.vocab_size),
            run.parameter_count,
            run.token_count,
            1,
            run.flops,
        )
        for run in runs
    ]
    keys = ["Model", "Text", "Vocabulary", "Parameters", "Tokens a run"]
    return pd.DataFrame(rows, columns=[*keys, "Runs", "FLOPs"]).groupby(keys, sort=False).sum()


def _format_frame(frame: pd.DataFrame) -> str:
    frame = frame.reset_index()
    return format_table(list(frame), frame.astype(object).to_numpy().tolist()) if len(frame) else ""
