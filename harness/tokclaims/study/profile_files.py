"""Loading a profile's TOML file and the profiles that it extends."""

import difflib
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tokclaims.data.corpora import SplitSizes
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.sources.authors import AuthorsSplit
from tokclaims.data.sources.windows import Window
from tokclaims.errors import InputError
from tokclaims.models.families import FAMILIES, get_family_class
from tokclaims.models.scoring_settings import Scoring
from tokclaims.study.model_settings import NGramModelSettings, TrainedModelSettings
from tokclaims.study.profile import Mix, Profile, ReleasedText

_MAX_NUMBER = 10**15


def load_profile(name_or_file: str, builtin_directory: Path) -> tuple[str, Profile]:
    """Return the name and settings of a TOML file, or of a profile in `builtin_directory`.

    Raises `InputError` if the profile is missing or invalid.
    """
    path = _locate_profile(name_or_file, Path(), builtin_directory)
    try:
        table = _read_profile_table(path, builtin_directory, extended_by=[])
        return path.stem, Profile.model_validate(_resolve_like_keys(path, table))
    except ValidationError as error:
        problems = "; ".join(dict.fromkeys(map(_format_validation_error, error.errors())))
        raise InputError(f"{path}: {problems}") from None


def _locate_profile(name: str, base_directory: Path, builtin_directory: Path) -> Path:
    builtin_paths = {path.stem: path for path in sorted(builtin_directory.glob("*.toml"))}
    if name in builtin_paths:
        return builtin_paths[name]
    try:
        if (path := base_directory / name).is_file():
            return path
    except OSError:  # `name` is not a valid path, for example because it is too long
        pass
    raise InputError(
        f"There is no profile {name!r}. Give a TOML file, or one of: {', '.join(builtin_paths)}."
    )


def _read_profile_table(
    path: Path, builtin_directory: Path, extended_by: list[Path]
) -> dict[str, Any]:
    if path.resolve() in extended_by:
        raise InputError(f"{path}: it extends itself. Remove the cycle in `extends`.")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}. Save the profile as valid TOML in UTF-8.") from None
    if key_path := _find_oversized_number(table):
        raise InputError(f"{path}: {key_path[:-1]}: give a number below {_MAX_NUMBER:.0e}.")
    base: dict[str, Any] = {}
    if "extends" in table:
        parent = _locate_profile(str(table.pop("extends")), path.parent, builtin_directory)
        base = _read_profile_table(parent, builtin_directory, [*extended_by, path.resolve()])
        base.pop("judged_model", None)  # this file may add a larger model, or remove that one
    return _merge_tables(base, table)


def _find_oversized_number(value: Any) -> str | None:
    """Return the key path, such as "a.b.", of the first number from `_MAX_NUMBER` up, or None.

    Arithmetic on sizes and FLOPs could overflow with such a number.
    """
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        children = ((key, _find_oversized_number(item)) for key, item in items)
        return next((f"{key}.{suffix}" for key, suffix in children if suffix is not None), None)
    return "" if isinstance(value, int | float) and value >= _MAX_NUMBER else None


def _resolve_like_keys(path: Path, table: dict[str, Any]) -> dict[str, Any]:
    """Merge into each model with `like` or `variant_of` the keys of the earlier model it names."""
    if not isinstance(models := table.get("models"), dict):
        return table
    resolved_models: dict[str, Any] = {}
    for name, model in models.items():
        if isinstance(model, dict):
            key = "variant_of" if "variant_of" in model else "like"
            parent_name = model.get(key)
            if parent_name is not None and not isinstance(
                resolved_models.get(str(parent_name)), dict
            ):
                raise InputError(f"{path}: models.{name}.{key}: name a model that comes before it.")
            merged = _merge_tables(resolved_models.get(str(parent_name), {}), model)
            model = {
                field: value
                for field, value in merged.items()
                if field != "like" and value is not False
            }
        resolved_models[name] = model
    return table | {"models": resolved_models}


def _merge_tables(
    base: dict[str, Any], changes: dict[str, Any], deep: bool = True
) -> dict[str, Any]:
    """Merge `changes` into `base` recursively. The value `false` removes an inherited key.

    Each language's source in the "text" table is replaced, not merged.
    """
    merged = dict(base)
    for key, value in changes.items():
        if value is False and key in base:
            variants = (
                name
                for name, table in base.items()
                if isinstance(table, dict) and table.get("variant_of") == key
            )
            for removed in (key, *variants):
                merged.pop(removed, None)
        elif deep and isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merge_tables(base[key], value, deep=key != "text")
        else:
            merged[key] = value
    return merged


def _format_validation_error(error: Any) -> str:
    key_path = ".".join(str(part) for part in error["loc"] if not str(part).startswith("["))
    if error["type"] not in ("extra_forbidden", "unexpected_keyword_argument"):
        message = error["msg"].removeprefix("Value error, ")
        return f"{key_path}: {message}" if key_path else message
    settings_classes = (
        Profile,
        SplitSizes,
        Mix,
        ReleasedText,
        TrainedModelSettings,
        NGramModelSettings,
        Scoring,
        Window,
        AuthorsSplit,
    )
    classes: list[Any] = [*settings_classes, *map(get_family_class, FAMILIES)]
    keys = {key for cls in classes for key in cls.model_fields}
    keys = (keys | {"extends", "like", *vars(ReaderOptions())}) - {error["loc"][-1], "spec"}
    matches = difflib.get_close_matches(error["loc"][-1], sorted(keys), n=1)
    hint = f"did you mean {matches[0]}?" if matches else "remove it"
    return f"{key_path}: no such key here ({hint})"
