"""A replication of "Objective vs. Search: Decomposing What Makes a Good Tokeniser".

`train`, `compare` and `measure` are the Python equivalents of those commands. They are imported
lazily, because pytest imports this package's plugin in every project.
"""

lazy from tokclaims.api.functions import PATTERNS, InputError, compare, measure, train
lazy from tokclaims.api.tiktoken_files import load_tiktoken

__all__ = ["PATTERNS", "InputError", "compare", "load_tiktoken", "measure", "train"]
