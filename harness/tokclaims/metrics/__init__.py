"""Intrinsic metrics of tokenisers, and confidence intervals for their differences."""
