"""Options shared by several commands, and options that take several values."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from tokclaims.argv import STDIN, ValuePredicates, classify_arguments
from tokclaims.data.pretokens.config import PATTERNS, build_pretokeniser_config
from tokclaims.data.readers.options import OPTION_HELP, REPEATABLE_OPTIONS, ReaderOptions
lazy from tokclaims.data.readers.formats import is_tokeniser


def add_reader_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for reading files, which `command` receives as `reader_options`."""

    @wraps(command)
    def invoke_command(**options: Any) -> None:
        reader_options = ReaderOptions(**{name: options.pop(name) for name in OPTION_HELP})
        command(reader_options=reader_options, **options)

    for name, (metavar, help_text) in reversed(OPTION_HELP.items()):
        settings: dict[str, Any] = {"metavar": metavar} if metavar else {"is_flag": True}
        flag = "--" + name.replace("_", "-")
        add_option = click.option(
            flag, help=help_text, multiple=name in REPEATABLE_OPTIONS, **settings
        )
        add_option(invoke_command)
    return invoke_command


def add_pretokeniser_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --pattern and --special-token, which `command` receives as `pretokeniser_config`."""

    @click.option(
        "--special-token",
        multiple=True,
        metavar="TOKEN",
        help="Reserve this token too, and never split it. May be repeated.",
    )
    @click.option(
        "--pattern",
        default="gpt2",
        metavar="NAME|REGEX",
        help=f"How text is split first: {', '.join(PATTERNS)} or a regular expression (gpt2).",
    )
    @wraps(command)
    def invoke_command(pattern: str, special_token: Sequence[str], **options: Any) -> None:
        config = build_pretokeniser_config(pattern, special_token)
        command(pretokeniser_config=config, **options)

    return invoke_command


def create_multi_value_command(multi_value_options: ValuePredicates) -> type[click.Command]:
    """Return a command class that reads `--option a b` as `--option a --option b`.

    `multi_value_options` maps each such option to a predicate that accepts `b`.
    """

    class MultiValueCommand(click.Command):
        def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
            expanded_args = []
            for argument in classify_arguments(args, multi_value_options):
                if argument.kind == "extra_value":
                    expanded_args.append(argument.option)
                expanded_args.append(argument.text)
            try:
                return super().parse_args(ctx, expanded_args)
            except click.MissingParameter:  # as in `compare --held-out test.txt corpus/`
                return super().parse_args(ctx, args)

    return MultiValueCommand


def is_size_argument(argument: str) -> bool:
    return argument.isdecimal() and not Path(argument).exists()


def is_labelled_corpus_argument(argument: str) -> bool:
    return is_corpus_argument(argument) or (
        "=" in argument and is_corpus_argument(argument.partition("=")[2])
    )


def is_corpus_argument(argument: str) -> bool:
    path = Path(argument)
    return argument == STDIN or (
        path.exists() and not (is_tokeniser(path) or _is_tokeniser_directory(path))
    )


def _is_tokeniser_directory(path: Path) -> bool:
    # A corpus directory may contain a tokenizer.json, so the config is required too.
    return (path / "tokenizer.json").is_file() and (path / "tokenizer_config.json").is_file()
