"""Base-2 exponential and logarithm in float32, accurate to about five digits.

They use only operations that IEEE 754 specifies exactly, so every processor gives the same bits,
and loops over them are vectorised. Neither holds for the C library's functions.
"""

import numpy as np

from tokclaims.engine.jit import inline

_F32 = np.float32


@inline
def exp2(x: np.float32) -> np.float32:
    """Return 2 ** `x`, for `x` from -100 to 100."""
    biased_exponent = np.int32(x + _F32(127.5))
    remainder = x - (_F32(biased_exponent) - _F32(127))
    series = _F32(0.2402235) + remainder * (_F32(0.05591720) + remainder * _F32(0.009666368))
    mantissa = _F32(1) + remainder * (_F32(0.6931210) + remainder * series)
    return mantissa * np.int32(biased_exponent << 23).view(_F32)


@inline
def log2(x: np.float32) -> np.float32:
    bits = _F32(x).view(np.int32)
    exponent = np.int32(bits - 0x3F3504F3) >> 23  # leaves a mantissa from sqrt(1/2) to sqrt(2)
    mantissa = np.int32(bits - (exponent << 23)).view(_F32)
    ratio = (mantissa - _F32(1)) / (mantissa + _F32(1))
    return _F32(np.int32(exponent)) + ratio * (_F32(2.8852286) + _F32(0.9835345) * ratio * ratio)
