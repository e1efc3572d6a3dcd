"""CPU-optimised implementations of torch operations."""
