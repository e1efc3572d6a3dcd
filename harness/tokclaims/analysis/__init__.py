"""Comparisons and tables that claims check and report, computed from a study's results."""
