"""The gain of a merge under each objective.

As in the paper, a pair occurs k times, its tokens a and b times, and the corpus has N tokens. A
gain is the sum of a pair-specific term and a term shared by all pairs with the same k. Only the
shared term depends on N, so pairs with equal k keep their order as N decreases.
"""

import math

from tokclaims.engine.jit import inline

COMPRESSION, LIKELIHOOD, APPROXIMATE = range(3)
OBJECTIVES = {
    "compression": COMPRESSION,
    "likelihood": LIKELIHOOD,
    "approximate likelihood": APPROXIMATE,
}


@inline
def _compute_xlogx_decrease(x: int, k: int) -> float:
    """Return f(x) - f(x - k) for f(x) = x ln x, avoiding catastrophic cancellation."""
    if k >= x:
        return x * math.log(x)
    return k * math.log(x) - (x - k) * math.log1p(-k / x)


@inline
def compute_pair_gain(objective: int, k: int, a: int, b: int, is_self_pair: bool) -> float:
    """Return the pair-specific term of the gain under `objective`.

    Lemma 1: k.
    Lemma 2: f(a-k) - f(a) + f(b-k) - f(b) + f(k), or f(a-2k) - f(a) + f(k) if `is_self_pair`.
    Lemma 5: k (PMI - 1), where PMI = ln(N k / (a b)), without its term k ln N.
    """
    if objective == COMPRESSION:
        return float(k)
    if objective == APPROXIMATE:
        return k * (math.log(k / (float(a) * float(b))) - 1)
    return k * math.log(k) - (
        _compute_xlogx_decrease(a, 2 * k)
        if is_self_pair
        else _compute_xlogx_decrease(a, k) + _compute_xlogx_decrease(b, k)
    )


@inline
def compute_shared_gain(objective: int, k: int, token_count: int) -> float:
    """Return the term in N = `token_count`: f(N) - f(N-k) in Lemma 2, and k ln N in Lemma 5."""
    if objective == COMPRESSION:
        return 0.0
    if objective == APPROXIMATE:
        return k * math.log(token_count)
    return _compute_xlogx_decrease(token_count, k)
