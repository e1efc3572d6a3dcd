"""The lower bound on a corpus's token count, with a warning when it may be loose."""

import numpy as np

from tokclaims.api.progress import create_progress_bar, log_warning
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.tokenisers.convex.graph import MAX_PRETOKEN_BYTES
from tokclaims.tokenisers.convex.lower_bounds import compute_lower_bound

_MAX_LONG_PRETOKEN_SHARE = 0.001  # of the corpus's bytes


def compute_bound_with_progress(pretokens: PretokenCounts, vocab_size: int) -> int:
    """Return a token count for `pretokens` that no vocabulary of `vocab_size` can go below."""
    lengths = np.diff(pretokens.offsets)
    byte_counts = lengths * pretokens.counts
    long_share = byte_counts[lengths > MAX_PRETOKEN_BYTES].sum() / byte_counts.sum()
    if long_share > _MAX_LONG_PRETOKEN_SHARE:
        log_warning(
            f"{long_share:.1%} of the text is in pretokens of over {MAX_PRETOKEN_BYTES} bytes. "
            "The bound counts each as one token, so it may lie far below what any vocabulary can "
            "reach."
        )
    with create_progress_bar("Bound") as update_progress:
        return compute_lower_bound(pretokens, vocab_size, update_progress)
