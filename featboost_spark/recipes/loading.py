"""Reading a recipe from a shipped or a user's TOML file and `--set`."""

import difflib
import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from featboost_spark.core.settings import Settings, invalid_settings
from featboost_spark.errors import FeatBoostError
from featboost_spark.recipes.auto.settings import AutoRecipe
from featboost_spark.recipes.entity_cf.settings import EntityCfRecipe
from featboost_spark.recipes.pca_ga.settings import PcaGaRecipe
from featboost_spark.recipes.settings import Recipe
from featboost_spark.recipes.tf_idf.settings import TfIdfRecipe

RECIPES: dict[str, type[Recipe]] = {
    "auto": AutoRecipe,
    "entity-cf": EntityCfRecipe,
    "pca-ga": PcaGaRecipe,
    "tf-idf": TfIdfRecipe,
}


def load_recipe(source: str = "auto", overrides: Mapping[str, Any] | None = None) -> Any:
    """A `Recipe`, from a shipped one's name, a TOML file or a run's metrics.json.

    Overrides have dotted keys, such as `terms.min_df`. All mistakes are reported in one error.
    """
    given = {"recipe": source} if source in RECIPES else _read(source)
    given |= _flattened(overrides or {})
    name = str(given.get("recipe", "auto"))
    values = (_flattened(tomllib.loads(_shipped(name))) if name in RECIPES else {}) | given
    unknown = {key: _why_unknown(key, name) for key in values if not has_setting(name, key)}
    nested: dict[str, Any] = {}
    for key in (key for key in values if key not in unknown):
        *sections, last = key.split(".")
        table = nested
        for section in sections:
            table = table.setdefault(section, {})
        table[last] = values[key]
    try:
        recipe = RECIPES.get(name, AutoRecipe)(**nested)
    except ValidationError as error:
        raise invalid_settings(error, tuple(unknown.values())) from None
    if unknown:
        raise FeatBoostError(f"Invalid settings: {'; '.join(unknown.values())}.")
    return recipe


def has_setting(recipe: str, key: str) -> bool:
    """Whether the dotted key is one of the named recipe's settings, or an entry in one."""
    return key in _keys(recipe) or key.rpartition(".")[0] in _keys(recipe)


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` pairs. A value is TOML where it can be, `none` is None, and the rest is text."""
    parsed: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise FeatBoostError(f"--set takes KEY=VALUE, not {assignment!r}.")
        try:
            parsed[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            parsed[key] = None if text.lower() == "none" else text
    return parsed


def describe_settings(settings: Settings, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    """Each setting's dotted key, value and meaning."""
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        if isinstance(value, Settings):
            yield from describe_settings(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value, " ".join((field.description or "").split())


def shipped_folder(name: str) -> Traversable:
    """`conf` or `jobs`: inside the package in a wheel, and beside it in a checkout."""
    in_wheel = resources.files("featboost_spark") / name
    return in_wheel if in_wheel.is_dir() else Path(__file__).parents[2] / name


def _shipped(name: str) -> str:
    return (shipped_folder("conf") / f"{name}.toml").read_text(encoding="utf-8")


def _read(path: str) -> dict[str, Any]:
    if not Path(path).is_file():
        hint = "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(path, RECIPES, 1))
        raise FeatBoostError(
            f"The recipe {path!r} is neither a file nor one of {', '.join(RECIPES)}.{hint}"
        )
    is_json = path.lower().endswith(".json")
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        return _flattened(json.loads(text)["recipe"] if is_json else tomllib.loads(text))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        expected = "the metrics.json of a run" if is_json else "valid TOML"
        raise FeatBoostError(f"{path} is not {expected}: {error}.") from None


def _flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            flat |= _flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


@cache
def _keys(recipe: str) -> list[str]:
    return [key for key, _, _ in describe_settings(RECIPES.get(recipe, AutoRecipe)())]


def _why_unknown(key: str, recipe: str) -> str:
    if owners := [name for name in RECIPES if has_setting(name, key)]:
        return f"{key} has no effect in {recipe} (it belongs to --recipe {' or '.join(owners)})"
    known = _keys(recipe)
    by_last_part = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
    nearest = difflib.get_close_matches(key, by_last_part or known, 1, cutoff=0)
    return f"{key} is not a setting (the nearest is {nearest[0]})"


def load_with_shared(source: str, shared: Mapping[str, Any]) -> Any:
    """As `load_recipe`, but overrides that only other recipes have are left out."""
    name = load_recipe(source).recipe

    def applies(key: str) -> bool:
        return has_setting(name, key) or not any(has_setting(other, key) for other in RECIPES)

    return load_recipe(source, {key: value for key, value in shared.items() if applies(key)})


def load_recorded(recorded: Mapping[str, Any], overrides: Mapping[str, Any]) -> Any:
    """The `recipe` of a run's metrics.json, of this release or an earlier one, under overrides."""
    name = recorded["recipe"]
    own = {key: value for key, value in _flattened(recorded).items() if has_setting(name, key)}
    return load_recipe(name, own | _flattened(overrides))
