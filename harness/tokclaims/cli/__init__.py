"""The `tokclaims` command. Each subcommand imports what it needs, so that `--help` is instant."""

import atexit
import gc
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click

from tokclaims.api.paths import expand_user
from tokclaims.argv import PATH_OPTIONS
from tokclaims.cli.claim_names import split_claim_arguments
from tokclaims.cli.corpus_paths import CorpusPath, LabelledCorpusPath
from tokclaims.cli.flags import (
    add_pretokeniser_options,
    add_reader_options,
    create_multi_value_command,
    is_corpus_argument,
    is_labelled_corpus_argument,
    is_size_argument,
)
from tokclaims.data.pretokens.alphabet import SMALLEST_VOCABULARY
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.errors import InputError
from tokclaims.formatting import escape_control_characters
from tokclaims.suite import SUITE_DIRECTORY, import_suite_tests
from tokclaims.tokenisers.methods import METHOD_NAMES
from tokclaims.tokenisers.recipes import MAX_VOCAB_SIZE, SeedVocabulary, Target


class _UserPath(click.Path):
    """Expands "~", which a shell does not expand in `--output=~/x`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(expand_user(value), param, ctx)


_CORPUS_PATH = CorpusPath()
_LABELLED_CORPUS_PATH = LabelledCorpusPath()
_VOCAB_SIZE = click.IntRange(SMALLEST_VOCABULARY, MAX_VOCAB_SIZE)
_METHOD = click.Choice(list(METHOD_NAMES), case_sensitive=False)
_PATH = _UserPath(path_type=Path)
_DIRECTORY = _UserPath(file_okay=False, path_type=Path)
_vocab_size_option = partial(
    click.option, "--vocab-size", required=True, type=_VOCAB_SIZE, metavar="N"
)
_tokenisers_argument = click.argument("tokenisers", metavar="TOKENISER...", nargs=-1, required=True)
_with_option = partial(
    click.option, "--with", "external_tokenisers", multiple=True, metavar="TOKENISER"
)
_fetch_option = click.option("--fetch", is_flag=True, help="Download tokenisers from the Hub.")
_target_option = click.option(
    "--target",
    type=click.Choice(get_args(Target)),
    help="Write Unigram files that tokenizers 1.0 loads too. Not for use with transformers.",
)
_OUTPUT_FILE = _UserPath(dir_okay=False, path_type=Path)
_MultiPathCommand = create_multi_value_command(dict.fromkeys(PATH_OPTIONS, is_corpus_argument))


def _print_escaped(text: str) -> None:
    click.echo(escape_control_characters(text))


class _InputErrorExit(click.ClickException):
    exit_code = 2


class _ErrorHandlingGroup(click.Group):
    """Reports bad input and operating-system errors as one message, with exit status 2."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _InputErrorExit(str(error)) from None
        except MemoryError:
            raise _InputErrorExit(
                "Out of memory. Use less text, or set TOKCLAIMS_THREADS=1."
            ) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise _InputErrorExit(str(error)) from None
        except click.ClickException as error:
            error.message = escape_control_characters(error.message)  # type: ignore[misc]
            raise


@click.group(cls=_ErrorHandlingGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tokclaims")
def main() -> None:
    """Re-test "Objective vs. Search: Decomposing What Makes a Good Tokeniser"."""
    # Arrow's own allocator reserves 1 GB of address space, which counts against `ulimit -v`.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Importing numba allocates many long-lived objects. Collecting garbage among them, during
    # the import or at exit, takes time and frees nothing.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


@main.command(cls=_MultiPathCommand, context_settings={"ignore_unknown_options": True})
@click.argument("options", metavar="[CLAIM]... [OPTION]...", nargs=-1, type=click.UNPROCESSED)
def run(options: tuple[str, ...]) -> None:
    """Test every claim, and write the findings to ./reports.

    Name some claims, such as pruning-schedule, to test only those and see all of their numbers.

    \b
    --profile NAME|FILE    quick (default), replication-short, replication, large,
                           standard-short, standard, gpu, paper, or a file
    --corpus [LANG=]PATH   train and score on this text; may be repeated
    --held-out [LANG=]PATH score on this text instead of a part of the corpus
    --fetch                download what the profile lacks
    --released-dir PATH    read the authors' tokenisers from a clone of their repository
    --tokeniser LABEL=PATH also measure this tokenizer.json and train the models on it;
                           may be repeated
    --study NAME           name the study's directory
    --reports DIR          write to DIR instead of ./reports
    --accept               make this run the study's baseline
    --snapshot-update      rewrite the study's snapshots
    --cluster ADDRESS      run jobs on this Dask scheduler

    The options of `tokclaims count` say how to read the corpus.
    Any other option goes to pytest, such as -v, -n auto, -k or --junitxml.
    """  # fmt: skip
    suite_arguments = [
        "-c",
        f"{SUITE_DIRECTORY}/pyproject.toml",
        f"--rootdir={SUITE_DIRECTORY}",
        f"--confcutdir={SUITE_DIRECTORY}",
        "-p",
        "no:cacheprovider",
        f"--reports={Path('reports').absolute()}",
    ]
    targets, pytest_arguments = split_claim_arguments(options)
    # -P and --noconftest ignore any conftest.py, `claims` or `fixtures` in the working directory.
    command = [sys.executable, "-P", "-m", "pytest", "--noconftest", "-pconftest"]
    command += [*suite_arguments, *targets, *pytest_arguments]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    if sys.platform == "win32":  # there, exec spawns a process and discards its exit status
        import subprocess

        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)


@main.command()
@click.argument("report", metavar="VERDICTS.json", type=_PATH)
@click.option("--baseline", type=_PATH, metavar="FILE", help="Compare with this baseline.")
@click.option(
    "--require",
    multiple=True,
    metavar="CLAIM=[at-least-]VERDICT",
    help="Also require this verdict, or with at-least- a better one.",
)
@click.option("--markdown", is_flag=True, help="Print a summary for CI, and exit 0 either way.")
def gate(report: Path, baseline: Path | None, require: tuple[str, ...], markdown: bool) -> None:
    """Exit 1 if a saved report differs from its baseline."""
    from tokclaims.verdicts.gate import format_gate_markdown, run_gate

    if markdown:
        return _print_escaped(format_gate_markdown(report, baseline, require))
    status, text = run_gate(report, baseline, require)
    _print_escaped(text)
    sys.exit(status)


@main.command()
@click.argument("old", metavar="OLD/verdicts.json", type=_PATH)
@click.argument("new", metavar="NEW/verdicts.json", type=_PATH)
@click.option("--markdown", is_flag=True, help="Print Markdown tables.")
def diff(old: Path, new: Path, markdown: bool) -> None:
    """Compare two reports: their verdicts, and the checks and other numbers that differ.

    Either may also be a study's directory or a baseline.json.
    """
    from tokclaims.verdicts.diff import format_diff, read_report_or_baseline

    _print_escaped(
        format_diff(read_report_or_baseline(old), read_report_or_baseline(new), markdown)
    )


def _add_study_options(command: Any) -> Any:
    path_option = partial(click.option, multiple=True, metavar="[LANG=]PATH", help="As for `run`.")
    decorators: list[Any] = [
        click.option("--profile", default="quick", metavar="NAME|FILE", show_default=True),
        path_option("--corpus"),
        path_option("--held-out"),
        click.option("--released-dir", metavar="PATH", help="As for `run`."),
        click.option("--tokeniser", multiple=True, metavar="LABEL=PATH", help="As for `run`."),
        add_reader_options,
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def _load_study(reader_options: ReaderOptions, **options: Any) -> tuple[Any, Any]:
    """Return the `StudyRun` for `options`, and the requirements of all the suite's tests."""
    from tokclaims.study.arguments import Options
    from tokclaims.study.requirements import collect_study_requirements
    from tokclaims.study.study_run import StudyRun

    study = StudyRun(
        Options(**options, reading=vars(reader_options)), SUITE_DIRECTORY / "claims" / "profiles"
    )
    return study, collect_study_requirements(import_suite_tests(), study)


@main.command(cls=_MultiPathCommand)
@_add_study_options
def plan(**options: Any) -> None:
    """Show what a study would fetch and train. Runs nothing."""
    from tokclaims.cli.plan import format_plan

    _print_escaped(format_plan(*_load_study(**options)))


@main.command(cls=_MultiPathCommand)
@_add_study_options
def fetch(**options: Any) -> None:
    """Download what a study lacks, and train nothing.

    If some downloads fail, this stores the rest and then exits with a list of them. A run without
    --fetch then leaves untested only the checks that need those files. Or put copies of them
    in the directory that TOKCLAIMS_MIRROR names.
    """
    from tokclaims.study.fetching import fetch_available_evidence

    file_count = fetch_available_evidence(*_load_study(**options, fetch=True))
    _print_escaped(f"Nothing is left to fetch. Files fetched now: {file_count}.")


@main.command()
@click.option("--prune", is_flag=True, help="Remove what this version cannot use.")
def cache(prune: bool) -> None:
    """Show what the store holds. Fetched evidence is never removed."""
    from tokclaims.cli.cache import run_cache_command

    _print_escaped(run_cache_command(prune))


@main.command()
@click.argument("corpus", nargs=-1, required=True, type=_CORPUS_PATH)
@click.option("-o", "--output", required=True, type=_OUTPUT_FILE, metavar="COUNTS.parquet")
@add_pretokeniser_options
@add_reader_options
def count(**options: Any) -> None:
    """Write a corpus's pretoken counts, which train the same tokenisers as its text."""
    from tokclaims.cli.count import run_count_command

    _print_escaped(run_count_command(**options))


@main.command()
@click.argument("method", type=_METHOD)
@click.argument("corpus", nargs=-1, required=True, type=_CORPUS_PATH)
@_vocab_size_option(help="Counts the 256 bytes and the special tokens.")
@click.option(
    "-o", "--output", required=True, type=_PATH, metavar="DIRECTORY|FILE.json|FILE.tiktoken"
)
@click.option(
    "--seed-vocabulary",
    type=click.Choice(get_args(SeedVocabulary)),
    help="The candidate pieces: frequent (default), complete, or branching as the authors had.",
)
@_target_option
@add_pretokeniser_options
@add_reader_options
def train(**options: Any) -> None:
    """Train one tokeniser. A directory loads with AutoTokenizer.from_pretrained."""
    from tokclaims.api.training import TrainingRequest
    from tokclaims.cli.train import run_train_command

    _print_escaped(run_train_command(TrainingRequest(**options)))


@main.command(cls=_MultiPathCommand)
@_tokenisers_argument
@click.option(
    "--corpus", multiple=True, required=True, type=_CORPUS_PATH, help="One or more paths."
)
@_fetch_option
@click.option("--json", "as_json", is_flag=True, help="Print a list, one object a tokeniser.")
@add_reader_options
def measure(**options: Any) -> None:
    """Measure tokenisers on a text, as the paper's Table 1 does.

    Each is a tokenizer.json, its directory, or a name on the Hugging Face Hub.
    """
    from tokclaims.cli.measure import run_measure_command

    output, errors = run_measure_command(**options)
    _print_escaped(output)
    if errors:
        raise InputError("\n".join(errors))


@main.command()
@_tokenisers_argument
@click.option("--text", required=True, help="The text to split.")
@_fetch_option
def segment(**options: Any) -> None:
    """Show how tokenisers split a text.

    Each is a tokenizer.json, its directory, or a name on the Hugging Face Hub.
    """
    from tokclaims.cli.segment import run_segment_command

    _print_escaped(run_segment_command(**options))


@main.command()
@click.argument("corpus", nargs=-1, required=True, type=_CORPUS_PATH)
@_vocab_size_option(help="Counts the 256 bytes and the special tokens.")
@_with_option(help="Show how far above it this file, directory or Hub name is.")
@_fetch_option
@click.option("--json", "as_json", is_flag=True, help="Print one object, with a row a tokeniser.")
@add_pretokeniser_options
@add_reader_options
def bound(**options: Any) -> None:
    """Compute a lower bound on a text's token count, for any vocabulary of this size."""
    from tokclaims.cli.bound import run_bound_command

    _print_escaped(run_bound_command(**options))


@main.command(
    cls=create_multi_value_command(
        {"--vocab-size": is_size_argument, "--held-out": is_labelled_corpus_argument}
    )
)
@click.argument(
    "corpus", metavar="[LABEL=]CORPUS...", nargs=-1, required=True, type=_LABELLED_CORPUS_PATH
)
@_vocab_size_option("vocab_sizes", multiple=True, metavar="N...", help="One or more sizes.")
@click.option("-o", "--output", default="tokenisers", show_default=True, type=_DIRECTORY)
@click.option(
    "--method",
    "methods",
    multiple=True,
    type=_METHOD,
    help="Train only this method. May be repeated.",
)
@click.option(
    "--held-out",
    multiple=True,
    type=_LABELLED_CORPUS_PATH,
    metavar="[LABEL=]PATH",
    help="Score on this text, and train on the whole corpus.",
)
@_with_option(help="Score this file, directory or Hub name too.")
@_fetch_option
@click.option("--json", "as_json", is_flag=True, help="Print one object, with a row a tokeniser.")
@_target_option
@add_pretokeniser_options
@add_reader_options
def compare(**options: Any) -> None:
    """Train all six tokenisers on your text, rank them on a held-out part of it, and pick one.

    Each labelled part of the corpus also gets separate results.
    """
    from tokclaims.cli.compare import run_compare_command

    _print_escaped(run_compare_command(**options))
