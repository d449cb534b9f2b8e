"""`--relabel`: sheets of ids and labels, which replace the input's labels."""

from collections import Counter
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import ID
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.reading.corpus import Corpus, read_corpus
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.columns import Columns, listed

MAX_RELABELLED = 1_000_000  # The driver and every task hold them all.

_SHEET_COLUMNS = Columns(text=(ID,), id=ID, label="label")


def open_sheets(cluster: Cluster, paths: Sequence[str]) -> list[Corpus]:
    """The sheets, with their paths and columns checked."""
    return [read_corpus(cluster, path, _SHEET_COLUMNS) for path in paths]


def read_sheets(sheets: Sequence[Corpus]) -> pa.Table | None:
    """A table of `id` and `label`, from the rows that were filled in. None without any sheet.

    An id may stand once in a sheet. Of several sheets, the last one that labels it decides.
    """
    if not sheets:
        return None
    filled = pa.concat_tables(map(_filled_rows, reversed(sheets))).combine_chunks()
    return filled.take(pc.index_in(pc.unique(filled[ID]), filled[ID])).combine_chunks()


def require_matched(sheet: pa.Table, relabelled: Iterable[tuple[str, int]]) -> None:
    """Refuse ids that name no text, or several, given the (id, text hash) of the rows they met."""
    texts = Counter(name for name, _ in relabelled)
    if unknown := [name for name in sheet[ID].to_pylist() if name not in texts]:
        raise FeatBoostError(
            f"--relabel names ids that the input does not have: {listed(unknown, 5)}. Give the "
            "input and --id of the sheet, and check that no spreadsheet has changed its ids."
        )
    if several := sorted(name for name, count in texts.items() if count > 1):
        raise FeatBoostError(
            f"--relabel names ids that are repeated in the input, with different texts: "
            f"{listed(several, 5)}. Name a column of distinct values with --id."
        )


def _filled_rows(sheet: Corpus) -> pa.Table:
    if sum(sheet.tables.map(len).collect()) > MAX_RELABELLED:
        raise FeatBoostError(
            f"A --relabel file has over {MAX_RELABELLED:,} rows, which is the limit. "
            "Join such labels to the input instead."
        )
    rows = pa.concat_tables([sheet.schema.empty_table(), *sheet.tables.collect()])
    for row in rows.filter(rows["problem"].is_valid()).slice(0, 1).to_pylist():
        raise FeatBoostError(f"--relabel cannot read {row['source']}: {row['problem']}.")
    if repeated := _repeated(rows[ID]):
        raise FeatBoostError(
            f"A --relabel file repeats the id {listed(repeated, 5)}. Keep one row of each."
        )
    return rows.select([ID, "label"]).drop_null()


def _repeated(ids: pa.ChunkedArray) -> list[str]:
    values, counts = pc.value_counts(ids).flatten()
    return values.filter(pc.greater(counts, 1)).to_pylist()
