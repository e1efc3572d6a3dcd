"""Resolve the claim names given to `tokclaims run`."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from tokclaims.argv import classify_arguments
from tokclaims.errors import InputError
from tokclaims.suite import SUITE_DIRECTORY, find_claim_modules

_BOOLEAN_FLAGS = ("--fetch", "--skip-bad", "-q", "-v", "-vv", "-x")


def split_claim_arguments(argv: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the paths that pytest should collect, and the rest of `argv`.

    Raise `InputError` if an argument before the first option is neither a claim nor a path.
    """
    module_paths = find_claim_modules()
    arguments = list(classify_arguments(argv, boolean_flags=_BOOLEAN_FLAGS))
    for name, _, _ in takewhile(lambda argument: argument.kind == "positional", arguments):
        if name not in module_paths and not Path(name.partition("::")[0]).exists():
            raise InputError(
                f"No claim is called {name!r}. Give any of: {', '.join(module_paths)}."
            )
    targets = []
    pytest_arguments = []
    for argument in arguments:
        if argument.kind == "positional" and argument.text in module_paths:
            targets.append(str(module_paths[argument.text]))
        else:
            pytest_arguments.append(argument.text)
    return targets or [f"{SUITE_DIRECTORY}/claims"], pytest_arguments
