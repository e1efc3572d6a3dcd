"""`--accept` and `--reports`, which exist only in a run that asks for them.

Other projects and plugins define options of these names, and pytest rejects duplicates. If another
plugin has registered one, that plugin parses it and this one reads its value.
"""

import argparse
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

OPTIONS: dict[str, dict[str, Any]] = {
    "--reports": {"metavar": "DIR", "help": "Where studies go (reports, under the rootdir)."},
    "--accept": {"action": "store_true", "help": "Make this whole run the study's baseline."},
}


def add_options(parser: pytest.Parser, flags: Collection[str]) -> None:
    """Register each of `flags` that is in `OPTIONS`, unless another plugin has registered it."""
    for flag in filter(flags.__contains__, OPTIONS):
        with suppress(argparse.ArgumentError, ValueError):
            group = parser.getgroup("verdicts", "verdicts on claims")
            group.addoption(flag, dest=_get_dest_name(flag), **OPTIONS[flag])


def is_plugin_option(config: pytest.Config, flag: str) -> bool:
    """Return whether this plugin, and not another, registered `flag`."""
    return hasattr(config.option, _get_dest_name(flag))


def is_accept_requested(config: pytest.Config) -> bool:
    return config.getoption("--accept", False) is True


def is_claims_accept_requested(config: pytest.Config) -> bool:
    """Return whether `--accept` was passed, and no other plugin defines it."""
    return is_accept_requested(config) and is_plugin_option(config, "--accept")


def get_reports_directory(config: pytest.Config) -> Path:
    value = config.getoption("--reports", None)
    if not (value and isinstance(value, str | Path)):
        return config.rootpath / "reports"
    return config.invocation_params.dir / Path(value).expanduser()


def _get_dest_name(flag: str) -> str:
    return "claims_" + flag.removeprefix("--")
