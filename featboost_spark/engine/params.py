"""Spark Params, made from a stage's settings so that each is declared once."""

from typing import Any, ClassVar

from pydantic import ValidationError
from pydantic.alias_generators import to_camel
from pyspark.ml.param import Params

from featboost_spark.core.settings import Settings, invalid_settings
from featboost_spark.engine import private


class Configured(Params):
    """A subclass names its `settings_class`, and its column Params with their defaults.

    `reads` are the columns that the fitted step takes, in order, `learns_from` those that only
    fitting needs, and `writes` the step's results. An empty name leaves a column out.
    """

    settings_class: ClassVar[type[Settings]] = Settings
    reads: ClassVar[dict[str, Any]] = {}
    learns_from: ClassVar[dict[str, Any]] = {}
    writes: ClassVar[dict[str, str]] = {}

    def __init_subclass__(cls) -> None:
        # A saved Pipeline records this name, so it is the subject's folder and not a file in it.
        if cls.__module__.startswith("featboost_spark.stages."):
            cls.__module__ = ".".join(cls.__module__.split(".")[:3])
        for name, (doc, _) in cls._declared().items():
            setattr(cls, name, private.class_param(name, doc))
            _add_accessors(cls, name)

    @classmethod
    def _declared(cls) -> dict[str, tuple[str, Any]]:
        columns = cls.reads | cls.learns_from | cls.writes
        defaults = cls.settings_class().model_dump(mode="json")
        return {
            "seed": ("Seed of the hashes and of every random choice.", 0),
            **{name: ("Column name.", default) for name, default in columns.items()},
            **{
                to_camel(name): (field.description or "", defaults[name])
                for name, field in cls.settings_class.model_fields.items()
            },
        }

    def __init__(self, settings: Settings | None = None, **params: Any) -> None:
        super().__init__()
        self._setDefault(**{name: default for name, (_, default) in self._declared().items()})
        given = settings.model_dump() if settings else {}
        self.setParams(**{to_camel(name): value for name, value in given.items()} | params)

    def setParams(self, **params: Any) -> Any:
        """Set Params by name, and return this stage. An unknown name is an error."""
        if unknown := [name for name in params if not self.hasParam(name)]:
            known = ", ".join(self._declared())
            raise TypeError(f"{type(self).__name__} has no Param {unknown[0]}. It has: {known}.")
        return self._set(**params)

    @property
    def settings(self) -> Any:
        """The Params' present values, validated."""
        names = self.settings_class.model_fields
        try:
            return self.settings_class(**{n: self.getOrDefault(to_camel(n)) for n in names})
        except ValidationError as error:
            raise invalid_settings(error) from None

    @property
    def random_seed(self) -> int:
        """The value of the Param `seed`."""
        return self.getOrDefault("seed")

    def column(self, param: str) -> str:
        """The column that one Param names."""
        return self.getOrDefault(param)

    def columns(self, params: dict[str, Any]) -> tuple[str, ...]:
        """The columns that these Params name; a Param may name a list."""
        values = [self.getOrDefault(param) for param in params]
        return tuple(n for value in values for n in ([value] if isinstance(value, str) else value))


def _add_accessors(cls: type, name: str) -> None:
    capitalised = name[0].upper() + name[1:]
    setattr(cls, f"get{capitalised}", lambda self: self.getOrDefault(name))
    setattr(cls, f"set{capitalised}", lambda self, value: self._set(**{name: value}))
