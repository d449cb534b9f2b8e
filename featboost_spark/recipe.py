"""A recipe: every setting of a run, from a shipped or a user's TOML file and `--set`."""

import difflib
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field, PositiveInt, ValidationError

from featboost_spark.errors import FeatBoostError
from featboost_spark.settings.auto import AutoSettings
from featboost_spark.settings.base import Settings, invalid_settings
from featboost_spark.settings.candidates import FillingSettings
from featboost_spark.settings.genetic import GeneticSettings
from featboost_spark.settings.pca import PcaSettings
from featboost_spark.settings.terms import (
    EntitySettings,
    PhraseSettings,
    TermSettings,
    TokenSettings,
)
from featboost_spark.settings.training import TrainingSettings

RecipeName = Literal["auto", "entity-cf", "pca-ga", "tf-idf"]
ClassifierName = Literal[
    "svm", "crammer-singer", "adaboost", "vsim", "logistic", "naive-bayes", "mllib-svm"
]
RECIPES = get_args(RecipeName)


class Recipe(Settings):
    recipe: RecipeName = "auto"
    """The method. In a file of your own, its shipped settings lie beneath yours."""
    max_features: PositiveInt | None = None
    """The most columns that the feature set may have."""
    classifier: ClassifierName = "svm"
    """What is trained on the features."""
    test_share: float = Field(0.2, ge=0, lt=1)
    """The share of labelled rows that is held out, without --test or --split."""
    max_unreadable: float = Field(0.01, ge=0, le=1)
    """The share of rows that may be unreadable before a run fails."""
    baseline: bool = True
    """Also score plain TF-IDF on the same split, for the report."""
    long_form: bool = False
    """Also write `features_long/`: one row for each id, feature and value."""
    choose_threshold: bool = False
    """entity-cf: choose `candidates.threshold` by cross-validation on the training rows."""

    tokens: TokenSettings = TokenSettings()
    terms: TermSettings = TermSettings()
    phrases: PhraseSettings = PhraseSettings()
    entities: EntitySettings = EntitySettings()
    candidates: FillingSettings = FillingSettings()
    pca: PcaSettings = PcaSettings()
    genetic: GeneticSettings = GeneticSettings()
    training: TrainingSettings = TrainingSettings()
    auto: AutoSettings = AutoSettings()


def load_recipe(source: str = "auto", overrides: Mapping[str, Any] | None = None) -> Recipe:
    """A shipped recipe or a TOML file, with overrides under dotted keys such as `terms.min_df`."""
    given = {"recipe": source} if source in RECIPES else _read(source)
    given |= _flattened(overrides or {})
    name = given.get("recipe", "auto")
    values = (_flattened(tomllib.loads(_shipped(name))) if name in RECIPES else {}) | given
    known = [key for key, _, _ in describe_settings()]
    unknown = tuple(_unknown(key, known) for key in values if not _is_known(key, known))
    nested: dict[str, Any] = {}
    for key in (key for key in values if _is_known(key, known)):
        *sections, last = key.split(".")
        table = nested
        for section in sections:
            table = table.setdefault(section, {})
        table[last] = values[key]
    try:
        recipe = Recipe(**nested)
    except ValidationError as error:
        raise invalid_settings(error, unknown) from None
    if unknown:
        raise FeatBoostError(f"Invalid settings: {'; '.join(unknown)}.")
    return recipe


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


def describe_settings(
    settings: Settings | None = None, prefix: str = ""
) -> Iterator[tuple[str, Any, str]]:
    """Each setting's dotted key, value and meaning."""
    settings = settings or Recipe()
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        if isinstance(value, Settings):
            yield from describe_settings(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value, " ".join((field.description or "").split())


def shipped_folder(name: str) -> Traversable:
    """`conf` or `jobs`: inside the package in a wheel, and beside it in a checkout."""
    in_wheel = resources.files("featboost_spark") / name
    return in_wheel if in_wheel.is_dir() else Path(__file__).parents[1] / name


def _shipped(name: str) -> str:
    return (shipped_folder("conf") / f"{name}.toml").read_text(encoding="utf-8")


def _read(path: str) -> dict[str, Any]:
    if not Path(path).is_file():
        hint = "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(path, RECIPES, 1))
        raise FeatBoostError(
            f"The recipe {path!r} is neither a file nor one of {', '.join(RECIPES)}.{hint}"
        )
    try:
        return _flattened(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FeatBoostError(f"{path} is not valid TOML: {error}.") from None


def _flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            flat |= _flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _is_known(key: str, known: list[str]) -> bool:
    """A setting, or an entry of a setting that is itself a table."""
    return key in known or key.rpartition(".")[0] in known


def _unknown(key: str, known: list[str]) -> str:
    by_last_part = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
    nearest = difflib.get_close_matches(key, by_last_part or known, 1, cutoff=0)
    return f"{key} is not a setting (the nearest is {nearest[0]})"
