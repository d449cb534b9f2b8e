"""What a fitted stage leaves behind. Spark and plain Python both apply these."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import pyarrow as pa

from featboost_spark.core.block import Column
from featboost_spark.core.plain import standard
from featboost_spark.core.tags import saved_as


class Step(ABC):
    """A fitted function of whole columns. Each row's result depends on that row alone.

    A subclass is a dataclass marked with `saved_as`. Its fields are what a saved model can hold:
    NumPy arrays, CSR matrices, Arrow arrays or tables, bytes, settings, steps or JSON values.
    """

    # Whether the step searches stored documents, which lie beside the model and may be large.
    needs_pool: ClassVar[bool] = False

    @abstractmethod
    def apply(self, *columns: Any, **unused: Any) -> Column | tuple[Column, ...]:
        """The output column, or a tuple of them."""

    def apply_plain(self, *columns: Any, **unused: Any) -> Any:
        """As `apply`, but the inputs and outputs may be in the forms of `core.plain`."""
        return self.apply(*map(standard, columns))

    def describe(self, *inputs: Any, **unused: Any) -> pa.Table | None:
        """For a matrix output, one row a feature: `name`, `kind` and any statistics.

        An input's description is None where it is no matrix, or is the user's own.
        """
        return None

    def __getstate__(self) -> dict[str, Any]:
        """The fields alone: look-up tables and pools are rebuilt or joined where needed."""
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]


class PlainStep(Step):
    """A step that does its work in `apply_plain`."""

    @abstractmethod
    def apply_plain(self, *columns: Any, **unused: Any) -> Any:
        """The output column, from columns in either form."""

    def apply(self, *columns: Any, **unused: Any) -> Column:
        return standard(self.apply_plain(*columns))


@saved_as("link")
@dataclass(frozen=True)
class Link:
    """A step with the names of the columns that it reads and writes."""

    step: Step
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def apply(self, columns: dict[str, Column]) -> dict[str, Column]:
        """The step's outputs by name, from columns that hold its inputs."""
        return self.named(self.step.apply(*(columns[name] for name in self.inputs)))

    def apply_plain(self, columns: dict[str, Any]) -> dict[str, Any]:
        """As `apply`, but the inputs and outputs may be in the forms of `core.plain`."""
        return self.named(self.step.apply_plain(*[columns[name] for name in self.inputs]))

    def named(self, result: Column | tuple[Column, ...]) -> dict[str, Column]:
        """The step's result by output name. An output without a name is left out."""
        results = result if type(result) is tuple else (result,)  # A plain form is a named one.
        return {name: value for name, value in zip(self.outputs, results, strict=True) if name}


def needed_links(links: Sequence[Link], wanted: Iterable[str]) -> list[Link]:
    """The links that the wanted columns depend on, in order."""
    missing, needed = set(wanted), []
    for link in reversed(links):
        if missing.intersection(link.outputs):
            missing = missing.difference(link.outputs).union(link.inputs)
            needed.append(link)
    return needed[::-1]


def describe_column(links: Sequence[Link], column: str) -> pa.Table:
    """The features of a matrix column, described by the steps that made it."""
    described: dict[str, pa.Table | None] = {}
    for link in needed_links(links, [column]):
        described[link.outputs[0]] = link.step.describe(*map(described.get, link.inputs))
    return described[column]
