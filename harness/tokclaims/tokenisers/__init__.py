"""Trainers for the paper's five methods and for `convex`, and the files that they produce."""
