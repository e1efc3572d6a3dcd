"""Gaps: the percentage by which a tokeniser's held-out tokens or bits exceed another's."""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import pandas as pd

from tokclaims.analysis.orderings import OBJECTIVE_COLUMNS
from tokclaims.analysis.outputs import Rows, wrap_in_dataframe
from tokclaims.formatting import format_vocab_size
from tokclaims.metrics.intrinsic import excess
from tokclaims.study.profile import MAIN, MATCHED, MATCHED_MIX, MIX, Profile
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import SEED_VOCABULARIES, Order, SeedAuditSpec, order
from tokclaims.tokenisers.methods import (
    BOTTOM_UP_METHODS,
    MAIN_METHODS,
    METHOD_NAMES,
    TOP_DOWN_METHODS,
)

COMPARED_TEXTS = (MIX, MATCHED_MIX, MATCHED, MAIN)
#: Table 1's printed values, keyed by (column, vocabulary, tokeniser).
PrintedValues = Mapping[tuple[str, ...], str]


def compute_excess_over_bpe(results: StudyResults, method: str, text: str) -> float:
    """Return the percentage by which `method` exceeds BPE's token count at the largest size."""
    size = results.study.profile.max_vocab_size
    token_count = results.metrics(order(method, size, text=text))["tokens"]
    bpe_token_count = results.metrics(order("bpe", size, text=text))["tokens"]
    return excess(token_count, bpe_token_count)


def list_orders_by_text(profile: Profile) -> list[Order]:
    return [
        order(method, profile.max_vocab_size, text=text)
        for text in COMPARED_TEXTS
        for method in MAIN_METHODS
    ]


@wrap_in_dataframe
def build_excess_table(results: StudyResults) -> Rows:
    """Yield the excess on the mix and the first language, in full and truncated to equal size."""
    study = results.study
    for text in {study.get_tokeniser_training_text(text): text for text in COMPARED_TEXTS}.values():
        with results.evidence.omitting(study.get_text_title(text)):
            excesses = {
                METHOD_NAMES[method]: compute_excess_over_bpe(results, method, text)
                for method in MAIN_METHODS[1:]
            }
            yield get_training_columns(results, text, 1) | excesses


def list_seed_grid_requirements(profile: Profile) -> list[Order | SeedAuditSpec]:
    """Return the audits and orders for both seeds, at each vocabulary size and corpus share."""
    audits = [
        SeedAuditSpec(seed_vocabulary, text, share)
        for seed_vocabulary, text, share in product(
            SEED_VOCABULARIES, (MAIN, MIX), profile.corpus_shares
        )
    ]
    orders = [
        order(method, size, audit.seed_vocabulary, text=audit.text, share=audit.share)
        for audit, size, method in product(audits, profile.sizes, MAIN_METHODS)
    ]
    return [*audits, *orders]


@wrap_in_dataframe
def build_seed_gap_table(results: StudyResults, text: str, table1: PrintedValues) -> Rows:
    """Yield each top-down method's gap to its bottom-up counterpart, from each seed."""
    study = results.study
    method_pairs = zip(BOTTOM_UP_METHODS, TOP_DOWN_METHODS, strict=True)
    for share, size, (bottom_up, top_down) in product(
        study.list_distinct_shares(text), study.profile.sizes, method_pairs
    ):
        training_columns = get_training_columns(results, text, share)
        vocab = format_vocab_size(size)
        bottom_up_order = order(bottom_up, size, text=text, share=share)
        orders_by_seed = {
            seed: order(top_down, size, seed, text=text, share=share) for seed in SEED_VOCABULARIES
        }
        with results.evidence.omitting(f"{METHOD_NAMES[top_down]} at {vocab}"):
            overlaps = {
                f"{seed}_overlap": results.overlap(tokeniser, bottom_up_order)
                for seed, tokeniser in orders_by_seed.items()
            }
            for measure in OBJECTIVE_COLUMNS:
                reference = results.metrics(bottom_up_order)[measure]
                gaps = {
                    seed: excess(results.metrics(tokeniser)[measure], reference)
                    for seed, tokeniser in orders_by_seed.items()
                }
                closed_gap = gaps["branching"] - gaps["complete"]
                cells = [
                    table1.get((measure, vocab, METHOD_NAMES[method]))
                    for method in (top_down, bottom_up)
                ]
                printed = [float(cell) for cell in cells if cell and text == MAIN]
                yield training_columns | {
                    "vocab": vocab,
                    "top_down": METHOD_NAMES[top_down],
                    "bottom_up": METHOD_NAMES[bottom_up],
                    "measure": measure,
                    "branching_gap": gaps["branching"],
                    "complete_gap": gaps["complete"],
                    "paper": excess(*printed) if printed else None,
                    # A ratio to a gap near zero would be noise.
                    "closed_pct": 100 * closed_gap / gaps["branching"]
                    if gaps["branching"] >= 1
                    else None,
                    **overlaps,
                }


def select_largest_scale_gaps(gaps: pd.DataFrame) -> Rows:
    """Return each top-down method's row of `gaps` with the largest corpus and vocabulary."""
    if not gaps.empty:
        gaps = gaps[gaps["measure"] == "tokens"].groupby("top_down").tail(1)
    return gaps.filter(regex="vocab|_down|_up|_gap").to_dict("records")


class TieBreakOrders(NamedTuple):
    top_down: Order  # from the complete seed
    reversed_ties: Order  # `top_down` with the opposite tie-breaking order
    bottom_up: Order


def list_tie_break_orders(profile: Profile, text: str) -> list[TieBreakOrders]:
    method_pairs = zip(BOTTOM_UP_METHODS, TOP_DOWN_METHODS, strict=True)
    cases = []
    for size, (bottom_up, top_down) in product(profile.sizes[1:], method_pairs):
        top_down_order = order(top_down, size, "complete", text=text)
        case = TieBreakOrders(
            top_down=top_down_order,
            reversed_ties=top_down_order.but(ties="later"),
            bottom_up=order(bottom_up, size, text=text),
        )
        cases.append(case)
    return cases


@wrap_in_dataframe
def build_tie_break_table(results: StudyResults, text: str) -> Rows:
    for case in list_tie_break_orders(results.study.profile, text):
        vocab = case.top_down.vocab_label
        with results.evidence.omitting(f"{case.top_down} at {vocab}"):
            top_down_tokens = results.metrics(case.top_down)["tokens"]
            reversed_tokens = results.metrics(case.reversed_ties)["tokens"]
            bottom_up_tokens = results.metrics(case.bottom_up)["tokens"]
            gap = excess(top_down_tokens, bottom_up_tokens)
            reversed_gap = excess(reversed_tokens, bottom_up_tokens)
            yield get_training_columns(results, text, 1) | {
                "vocab": vocab,
                "top_down": str(case.top_down),
                "gap": gap,
                "gap_with_ties_reversed": reversed_gap,
                "leads": get_leading_search(gap, reversed_gap),
            }


def get_leading_search(gap: float, reversed_gap: float) -> str:
    """Return the search whose lead, under both tie-breaking orders, exceeds their difference."""
    if min(abs(gap), abs(reversed_gap)) <= abs(gap - reversed_gap):  # true if the signs differ
        return "neither"
    return "bottom-up" if gap > 0 else "top-down"


@wrap_in_dataframe
def build_seed_size_table(results: StudyResults, text: str) -> Rows:
    for share in results.study.list_distinct_shares(text):
        row = get_training_columns(results, text, share)
        for seed in SEED_VOCABULARIES:
            audit = results.run_spec(SeedAuditSpec(seed, text, share))
            row |= {f"{seed}_pieces": audit.piece_count, f"{seed}_lacked_pct": audit.missing_pct}
        yield row


@wrap_in_dataframe
def build_missing_pretoken_table(results: StudyResults, text: str) -> Rows:
    share = max(results.study.profile.corpus_shares)
    audit = results.run_spec(SeedAuditSpec("branching", text, share))
    for pretoken, count in audit.most_frequent_missing.items():
        yield get_training_columns(results, text, share) | {"word": pretoken, "occurrences": count}


def get_training_columns(results: StudyResults, text: str, share: float) -> dict[str, object]:
    study = results.study
    return {
        "text": study.get_text_title(text),
        "training_mb": study.get_tokeniser_training_text(text, share).size / 1e6,
    }
