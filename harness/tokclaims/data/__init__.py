"""Corpora: reading, train/held-out splitting, pretoken counting and downloading."""
