"""Allocator settings for training and scoring on a CPU."""

import ctypes
import platform
from functools import cache

# Parameter numbers from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_MMAP_THRESHOLD_BYTES = 32 << 20  # glibc's maximum


@cache
def retain_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the kernel, which causes page faults.

    The thresholds are set explicitly, because glibc stops adjusting them if any MALLOC_* variable
    is set, as Dask's nanny does with MALLOC_TRIM_THRESHOLD_. See mallopt(3).
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _MMAP_THRESHOLD_BYTES)
