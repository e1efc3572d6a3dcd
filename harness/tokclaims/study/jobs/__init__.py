"""The job functions that workers run.

A job's cache key covers its module and that module's imports, so jobs have separate modules.
Numba and torch code is imported lazily, so that a fully cached study loads neither library.
"""
