"""Cached computation: the store, jobs, the executor and compiled kernels."""
