"""Classify command-line arguments where neither click nor pytest can.

Both reject or misread `--corpus a.txt b.txt`, which a shell makes of `--corpus *.txt`, and pytest
parses its arguments only after plugins have declared their options.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

STDIN = "-"
PATH_OPTIONS = ("--corpus", "--held-out")

#: For each option that takes several values, whether an argument is one more of them.
ValuePredicates = Mapping[str, Callable[[str], bool]]


class Argument(NamedTuple):
    text: str
    kind: Literal["option", "value", "extra_value", "positional"]
    option: str = ""  # the option that `text` names or is a value of


def classify_arguments(
    argv: Sequence[str],
    multi_value_options: ValuePredicates | None = None,
    boolean_flags: Collection[str] = (),
) -> Iterator[Argument]:
    """Yield one `Argument` for each item of `argv`.

    An option takes one value, unless it is in `boolean_flags` or is written `--name=value`. One in
    `multi_value_options` also takes the following arguments that its predicate accepts. So if
    `--corpus` accepts only text files, `--corpus a.txt b.txt t.json` is an option, a value, an
    extra value and a positional argument.
    """
    predicates = multi_value_options or {}
    option = ""
    expects_value = False
    for text in argv:
        is_option = text.startswith("-") and text != STDIN
        if expects_value and (not is_option or option in predicates):
            expects_value = False
            yield Argument(text, "value", option)
        elif is_option:
            option, separator, _ = text.partition("=")
            expects_value = not separator and option not in boolean_flags
            yield Argument(text, "option", option)
        elif option in predicates and predicates[option](text):
            yield Argument(text, "extra_value", option)
        else:
            option = ""
            yield Argument(text, "positional")
