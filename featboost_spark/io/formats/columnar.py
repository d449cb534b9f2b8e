"""Parquet, ORC and Arrow's own format."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from featboost_spark.io.columns import Columns, holders, loose
from featboost_spark.io.formats.layout import CountedLayout, Span
from featboost_spark.io.records import Records
from featboost_spark.io.streams import Stream

_ORC_COMPRESSION = 3


@dataclass(frozen=True, kw_only=True)
class Columnar(CountedLayout):
    """A file that states its schema. `description` is the format's name."""

    group_sizes: tuple[int, ...]
    """The rows of each row group or stripe, or one number for all of them."""
    spark_reads: bool = True
    """Whether Spark's reader knows the types of the wanted columns."""

    def read(self, stream: Stream, names: Sequence[str], span: Span) -> Iterator[Records]:
        ends = np.cumsum(self.group_sizes, dtype=np.int64)
        starts = ends - self.group_sizes
        stop = self.stop(span)
        groups = np.flatnonzero((ends > span.record) & (starts < stop)).tolist()
        if not groups:
            return
        position = int(starts[groups[0]])
        for batch in self._batches(stream, list(names), groups):
            first, last = max(position, span.record), min(position + batch.num_rows, stop)
            if first < last:
                part = batch.slice(first - position, last - first)
                yield Records({name: part.column(name) for name in names}, first, last - first)
            position += batch.num_rows
            if position >= stop:
                return

    def _batches(
        self, stream: Stream, names: list[str], groups: list[int]
    ) -> Iterable[pa.RecordBatch]:
        if self.description == "Arrow":
            return pa.ipc.open_stream(stream)
        if self.description == "ORC":
            file = _orc(stream)
            stripes = groups if len(self.group_sizes) > 1 else range(file.nstripes)
            return (file.read_stripe(stripe, names) for stripe in stripes)
        return _parquet(stream).iter_batches(self.batch_records, groups, names, use_threads=False)


def inspect_parquet(stream: Stream, columns: Columns) -> Columnar:
    """A Parquet file's layout, from its footer alone."""
    file = _parquet(stream)
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    wanted = holders(columns.names)
    wanted |= {
        loose(name) for at, name in enumerate(file.schema_arrow.names, 1) if str(at) in wanted
    }
    leaves = {
        index: leaf for index, leaf in enumerate(file.schema) if wanted & holders([leaf.path])
    }
    weight = sum(group.column(leaf).total_uncompressed_size for group in groups for leaf in leaves)
    layout = _layout("Parquet", file.schema_arrow, [group.num_rows for group in groups], weight)
    kinds = (str(leaf.logical_type) for leaf in leaves.values())
    is_odd = any("nanoseconds" in kind or kind.startswith(("Time(", "Null")) for kind in kinds)
    return replace(layout, spark_reads=not is_odd)


def inspect_orc(stream: Stream, size: int, count_stripes: bool) -> Columnar:
    """An ORC file's layout. Only with `count_stripes` can a task go straight to its own rows."""
    file = _orc(stream)
    sizes = [file.nrows]
    if count_stripes and file.nstripes > 1:
        # The footer's counts are not exposed, so read a column that is likely to be small.
        small = min(
            file.schema, key=lambda f: (not pa.types.is_primitive(f.type), f.name == "text")
        )
        sizes = [file.read_stripe(stripe, [small.name]).num_rows for stripe in range(file.nstripes)]
    return _layout("ORC", file.schema, sizes, size * _ORC_COMPRESSION)


def inspect_arrow(stream: Stream, size: int) -> Columnar:
    """The layout of an Arrow stream, which Hugging Face's `save_to_disk` writes."""
    batches = pa.ipc.open_stream(stream)
    return _layout("Arrow", batches.schema, [sum(batch.num_rows for batch in batches)], size)


def _layout(description: str, schema: pa.Schema, sizes: list[int], weight: int) -> Columnar:
    return Columnar(
        description=description,
        names=tuple(schema.names),
        types={field.name: _plain(field.type) for field in schema},
        class_names=_class_names(schema),
        empty=not sum(sizes),
        weight=weight,
        count=sum(sizes),
        group_sizes=tuple(sizes),
    )


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """The names of each `ClassLabel` column, or list of them, in Hugging Face's metadata."""
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        kinds = {
            k: v[0] if isinstance(v, list) else v.get("feature", v) for k, v in features.items()
        }
        return {
            name: [str(label).strip() for label in kind["names"]]
            for name, kind in kinds.items()
            if kind.get("_type") == "ClassLabel"
        }
    return {}


def _plain(kind: pa.DataType) -> pa.DataType:
    """The type without the variants of storage that Spark does not read."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind


def _parquet(stream: Stream) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)


def _orc(stream: Stream) -> Any:
    from pyarrow.orc import ORCFile

    return ORCFile(stream)
