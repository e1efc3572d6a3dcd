"""Times the lower bound beside HiGHS, on doubling numbers of the most frequent pretokens.

python -m tests.benchmarks.bound CORPUS [--seconds 300]
"""

import argparse
import itertools
import time
from collections import Counter
from pathlib import Path

from tests.texts import read_batches
from tests.tokenisers.reference_optima import compute_lp_optimum
from tokclaims.data.pretokens.counts import PretokenCounts, count_pretokens
from tokclaims.tokenisers.convex.lower_bounds import compute_lower_bound


def time_call(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--seconds", type=float, default=300, help="HiGHS's time limit")
    parser.add_argument("--first", type=int, default=1000, help="pretokens to start from")
    parser.add_argument("--method", default="highs", choices=["highs", "highs-ipm"])
    options = parser.parse_args()
    all_counts = Counter(count_pretokens(read_batches([options.corpus])).to_sorted().as_dict())
    compute_lower_bound(PretokenCounts.from_dict({b"load the kernels": 9}), 259)
    for doublings in itertools.count():
        counts = dict(all_counts.most_common(options.first << doublings))
        slots = len(counts) // 4
        bound, bound_seconds = time_call(
            compute_lower_bound, PretokenCounts.from_dict(counts), 258 + slots
        )
        optimum, highs_seconds = time_call(
            compute_lp_optimum, counts, slots, options.method, time_limit=options.seconds
        )
        print(
            f"{len(counts):,} pretokens, {slots:,} slots: ours {bound:,} in {bound_seconds:.2f} s; "
            f"HiGHS {f'{optimum:,.1f}' if optimum else 'timed out'} in {highs_seconds:.1f} s",
            flush=True,
        )
        if optimum is None or len(counts) == len(all_counts):
            return


if __name__ == "__main__":
    main()
