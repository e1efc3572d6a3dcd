"""Table 7's metrics. A token is absorbed if one merge creates it and a later merge consumes it."""

from collections.abc import Collection, Mapping, Sequence

MAX_RARE_COUNT = 10


def compute_absorption_metrics(
    merges: Sequence[Sequence[str]], token_counts: Mapping[str, int] | None
) -> dict[str, float]:
    """Return Table 7's columns, omitting any percentage whose denominator is zero.

    The three columns about unused and rare tokens are omitted if `token_counts` is None.
    """
    merged_tokens: set[str] = set()
    absorbed: set[str] = set()
    for left, right in merges:
        absorbed.update(token for token in (left, right) if token in merged_tokens)
        merged_tokens.add(left + right)

    def filter_by_length(min_length: int) -> set[str]:
        return {token for token in merged_tokens if len(token) >= min_length}

    fractions: dict[str, tuple[Collection[str], set[str]]] = {
        "absorbed_pct": (absorbed, merged_tokens),
        "absorbed_len5_pct": (absorbed, filter_by_length(5)),
        "absorbed_len10_pct": (absorbed, filter_by_length(10)),
    }
    if token_counts is not None:
        unused = {token for token in merged_tokens if not token_counts[token]}
        rare = {token for token in merged_tokens if token_counts[token] <= MAX_RARE_COUNT}
        fractions["absorbed_unused_pct"] = unused, absorbed
        fractions["absorbed_rare_pct"] = rare, absorbed
        fractions["kept_unused_pct"] = unused, merged_tokens - absorbed
    return {"absorbed": len(absorbed)} | {
        column: 100 * len(population.intersection(subset)) / len(population)
        for column, (subset, population) in fractions.items()
        if population
    }
