"""Code versions for cache keys: a digest of a module and of everything that it imports.

Modules are hashed as syntax trees without docstrings, so editing a comment, a docstring or the
formatting invalidates nothing.
"""

import ast
import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from tokclaims.engine.store import (
    get_cache_directory,
    hash_bytes,
    hash_key,
    read_entry,
    write_entry,
)

PACKAGE_DIRECTORY = Path(__file__).parents[1]

_VERSIONED_LIBRARIES = {"numba", "numpy", "scipy", "tokenizers", "torch", "transformers"}
# These modules do I/O and format messages, so editing them changes no result.
_UNVERSIONED_MODULES = re.compile(
    r"tokclaims\.(atomic|errors|machine|engine\.(executor|progress|store|versions))"
)
# A cached module summary is valid only for the interpreter and the code that parsed it.
_PARSER_VERSION = hash_key(sys.version, hash_bytes(Path(__file__).read_bytes()))


class CodeVersion(NamedTuple):
    source: str  # digest of the package's modules
    libraries: dict[str, str]  # version by name


class _ModuleSource(NamedTuple):
    package: str  # the anchor for relative imports
    content: bytes


class _ModuleSummary(NamedTuple):
    digest: str
    imported_names: list[str]


@cache
def compute_code_version(*modules: str) -> CodeVersion:
    """Return the version of `modules` and their transitive imports, lazy and nested included."""
    digests: dict[str, str] = {}
    libraries: set[str] = set()
    pending = list(modules)
    while pending:
        name = pending.pop()
        libraries |= _VERSIONED_LIBRARIES & {name.partition(".")[0]}
        if name in digests or _UNVERSIONED_MODULES.fullmatch(name):
            continue
        if source := _read_source(name):
            summary = _load_summary(source)
            digests[name] = summary.digest
            pending += summary.imported_names
    library_versions = {name: get_library_version(name) for name in sorted(libraries)}
    return CodeVersion(hash_key(digests), library_versions)


def get_version_name(*modules: str) -> str:
    """Return the store directory name for the output of `modules`: `a.b+c.d@DIGEST`."""
    names = "+".join(module.removeprefix("tokclaims.") for module in modules)
    return f"{names}@{hash_key(compute_code_version(*modules))[:16]}"


def is_current_version(name: str) -> bool:
    """Return whether `get_version_name` still gives `name` for the modules that it lists."""
    modules = name.partition("@")[0].split("+")
    return name == get_version_name(*(f"tokclaims.{module}" for module in modules))


def pin_imported_sources() -> None:
    """Read the source of the package's imported modules, so later edits affect no version.

    This does not access the store, so it is safe at import time.
    """
    for name in list(sys.modules):
        if name.startswith("tokclaims."):
            _read_source(name)


@cache
def get_library_version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "absent"


@cache
def _read_source(module: str) -> _ModuleSource | None:
    """Return the source of `module`, or None if it is not a module of this package."""
    root, *parts = module.split(".")
    # A case-insensitive file system would match the class name Text to text.py.
    if root != "tokclaims" or not module.islower():
        return None
    path = PACKAGE_DIRECTORY.joinpath(*parts)
    if path.is_dir():
        package, path = module, path / "__init__.py"
    else:
        package, path = module.rpartition(".")[0], path.with_suffix(".py")
    return _ModuleSource(package, path.read_bytes()) if path.is_file() else None


@cache
def _load_summary(source: _ModuleSource) -> _ModuleSummary:
    """Return the summary of `source`, cached in the store because parsing would slow start-up."""
    key = hash_key(_PARSER_VERSION, source.package, hash_bytes(source.content))
    path = get_cache_directory() / "modules" / key
    # An unusable store costs only the time to parse. Jobs report it when they write results.
    with suppress(OSError):
        if data := read_entry(path):
            return _ModuleSummary(*json.loads(data))
    summary = _parse_summary(source)
    with suppress(OSError):
        write_entry(path, json.dumps(summary).encode())
    return summary


def _parse_summary(source: _ModuleSource) -> _ModuleSummary:
    tree = ast.parse(source.content)
    imported_names: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            imported_names += _iter_imported_names(node, source.package)
        elif (
            isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
            and ast.get_docstring(node, clean=False) is not None
        ):
            del node.body[0]
    return _ModuleSummary(hash_bytes(ast.dump(tree).encode()), imported_names)


def _iter_imported_names(node: ast.Import | ast.ImportFrom, package: str) -> Iterator[str]:
    """Yield absolute names that may be modules: `from a import b` gives both `a` and `a.b`."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    else:
        parent = resolve_name("." * node.level + (node.module or ""), package)
        yield parent
        yield from (f"{parent}.{alias.name}" for alias in node.names)
