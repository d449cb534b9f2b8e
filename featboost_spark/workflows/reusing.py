"""`--features-from`: an earlier run's features for new documents, to train a classifier on.

The rows whose labels chose those features would flatter any score. They are known by a hash of
their feature values, and neither they nor their near copies are tested or validated on.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from featboost_spark.core.block import (
    COPY,
    HASH,
    TEST,
    TEXT,
    TRAIN,
    UNIT,
    UNLABELLED,
    Block,
    stack,
    stack_blocks,
)
from featboost_spark.core.hashing import bucket, hash_rows
from featboost_spark.core.model import CANDIDATES, FEATURES
from featboost_spark.core.progress import Progress
from featboost_spark.core.settings import changed
from featboost_spark.core.step import needed_links
from featboost_spark.core.vectors import Matrix, as_sparse, from_vectors
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.parquet import write_tables
from featboost_spark.engine.reading.corpus import Corpus
from featboost_spark.engine.reading.remote_files import file_contents
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.location import Location
from featboost_spark.io.results.directory import require_committed
from featboost_spark.io.results.parquet_files import Part
from featboost_spark.recipes.context import FitContext, FittedFeatures, FittedLink
from featboost_spark.recipes.loading import load_recorded
from featboost_spark.recipes.settings import Recipe
from featboost_spark.stages.calibration.calibrating import validation_splits, with_openings
from featboost_spark.text.pages import PageReader
from featboost_spark.validation.folds import Folds
from featboost_spark.workflows.distributed_model import DistributedModel
from featboost_spark.workflows.documents import Documents
from featboost_spark.workflows.loading import in_time_order, load_request
from featboost_spark.workflows.new_documents import load_run
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.writing import METRICS

CHOSE_FEATURES = "_chose_features"  # A table of those hashes, which passes from run to run.

_SEEN = "_seen"  # bool: the row, or another of its unit, chose the features.
_MOST_SHARERS = 20  # Up to so many texts with the values of one that chose are all suspect.
_FREE_SETTINGS = set(Recipe.model_fields) - {"recipe", "max_features"}
_HASHES = pa.schema([("hash", pa.int64())])


@dataclass(frozen=True)
class EarlierRun:
    """The run whose features are kept."""

    folder: Location
    model: DistributedModel

    @staticmethod
    def open(cluster: Cluster, run: str, progress: Progress) -> "EarlierRun":
        """A whole run's folder; a model alone does not tell which rows chose its features."""
        folder = locate(run, cluster.context)
        require_committed(folder)
        return EarlierRun(folder, load_run(cluster, run, progress))

    def completed(self, request: Request) -> Request:
        """The request with this run's seed and settings, and its columns where none are named."""
        if fixed := [key for key in request.settings if key.split(".")[0] not in _FREE_SETTINGS]:
            raise FeatBoostError(
                f"--features-from keeps that run's features, so {', '.join(fixed)} cannot change."
            )
        steps = self.model.steps
        if request.side not in ((), steps.side_names):
            raise FeatBoostError("--features-from keeps that run's columns. Drop --column.")
        if request.seed not in (0, steps.seed):
            raise FeatBoostError(
                f"--features-from keeps that run's seed, {steps.seed}. Drop --seed."
            )
        recorded = json.loads((self.folder / METRICS).read_bytes())["recipe"]
        given, saved = request.columns, steps.columns
        named = {part: getattr(given, part) or saved[part] for part in ("text", "label", "id")}
        recipe = load_recorded(recorded, request.settings)
        request = replace(request, recipe=recipe, seed=steps.seed, columns=replace(given, **named))
        return request.with_side(steps.side_names, request.time)

    def features(
        self, corpora: Sequence[Corpus], request: Request, context: FitContext
    ) -> tuple[Documents, FittedFeatures]:
        """The documents, split so that no test row chose the features, and those features."""
        steps, recipe = self.model.steps, request.recipe
        unsplit = replace(request, recipe=changed(recipe, {"test_share": 0}), time=None)
        normalised = cast(PageReader, steps.reader).normalised
        documents = load_request(corpora, unsplit, context.progress, normalised)
        is_split = request.time or request.test or documents.survey.has_split
        links = needed_links(steps.links, [FEATURES])
        stages = [FittedLink(link, self.model.pools.get(at)) for at, link in enumerate(links)]
        between = {name for link in links for name in link.outputs} - {FEATURES, CANDIDATES, ""}
        rows = self.model.apply(documents.blocks, [FEATURES]).drop(*between)
        rows = context.compute("features", rows)
        with context.progress.stage("features"):
            marked = _with_seen(rows, self._hashes(rows.cluster)).compute()
            rows.release()
            marked = in_time_order(marked, documents, request)
            marked, seen = _tested_on_unseen(marked, 0 if is_split else recipe.test_share)
        if seen and not marked.counts.rows[TEST]:
            context.progress.note(
                "Every labelled row chose these features, so none is left to test on."
            )
        found = {"features_from": {"rows_that_chose_them": seen}}
        rows = with_openings(marked).drop(TEXT)
        splits = partial(_unseen_splits, rows)
        features = FittedFeatures(stages, rows, recipe, found, validation_splits=splits)
        return replace(documents, blocks=marked.drop(FEATURES)), features

    def pass_on(self, cluster: Cluster, folder: Location) -> None:
        """Write the hashes into the new run's folder, for a run that takes the features from it."""

        def parts(partition: int, arrays: Iterable[np.ndarray]) -> Iterator[Part]:
            for place, hashes in enumerate(arrays):
                table = pa.table([hashes.view(np.int64)], schema=_HASHES)
                yield CHOSE_FEATURES, f"{partition:06}-{place:06}", table

        write_tables(self._hashes(cluster).map_partitions(parts), {CHOSE_FEATURES: _HASHES}, folder)

    def _hashes(self, cluster: Cluster) -> Dataset[np.ndarray]:
        is_passed_on = (self.folder / CHOSE_FEATURES).exists()
        table = self.folder / (CHOSE_FEATURES if is_passed_on else FEATURES)
        files = [file for file in table.children() if file.name.startswith("part-")]

        def read(data: bytes) -> Iterator[np.ndarray]:
            for batch in pq.ParquetFile(pa.BufferReader(data)).iter_batches(4096):
                if is_passed_on:
                    yield np.array(batch["hash"]).view(np.uint64)
                elif len(trained := batch[FEATURES].filter(pc.equal(batch["split"], TRAIN))):
                    yield _hash_features(from_vectors(trained))

        return file_contents(cluster, table, files).flat_map(read)


def _hash_features(matrix: Matrix) -> np.ndarray:
    """Values are cut to three digits or so, since the last bits may differ between machines."""
    rows = as_sparse(matrix, np.float32).sorted_indices()
    rows.eliminate_zeros()
    rows.data = (rows.data.view(np.uint32) >> 16).astype(np.float64)
    return hash_rows(rows)


def _with_seen(rows: Blocks, earlier: Dataset[np.ndarray]) -> Blocks:
    parts = rows.dataset.partitions

    def by(name: str, block: Block) -> Iterator[tuple[int, Block]]:
        return block.split(bucket(block[name], parts))

    def hashed(block: Block) -> Iterator[tuple[int, Block]]:
        hashes = _hash_features(block[FEATURES])
        return by(HASH, block.select(UNIT, COPY).with_columns({HASH: hashes}))

    def seen_units(joined: tuple[int, list[Block], list[Block]]) -> Iterator[tuple[int, Block]]:
        if joined[1] and joined[2]:
            new, old = stack_blocks(joined[1]), stack_blocks(joined[2])
            # Values that many texts share, such as all zeros, point to no row.
            texts = np.unique(np.column_stack([new[HASH], new[COPY]]), axis=0)[:, 0]
            hashes, counts = np.unique(texts, return_counts=True)
            seen = np.intersect1d(hashes[counts <= _MOST_SHARERS], old[HASH])
            yield from by(UNIT, new.select(UNIT).take(np.isin(new[HASH], seen)))

    def answers(joined: tuple[int, list[Block], list[Block]]) -> Iterator[tuple[int, np.ndarray]]:
        for asked in joined[1] if joined[2] else ():
            yield asked.number, np.intersect1d(asked[UNIT], stack_blocks(joined[2])[UNIT])

    def marked(joined: tuple[int, list[Block], list[np.ndarray]]) -> Block:
        _, [block], units = joined
        return block.with_columns({_SEEN: np.isin(block[UNIT], stack([block[UNIT][:0], *units]))})

    old = earlier.flat_map(lambda hashes: by(HASH, Block(0, "", {HASH: hashes})))
    units = rows.dataset.flat_map(hashed).join(old, partitions=parts).flat_map(seen_units)
    asked = rows.dataset.flat_map(lambda block: by(UNIT, block.select(UNIT)))
    found = asked.join(units, partitions=parts).flat_map(answers)
    blocks = rows.dataset.map(lambda block: (block.number, block)).join(found, partitions=parts)
    return replace(rows, dataset=blocks.map(marked), columns=rows.columns | {_SEEN})


def _tested_on_unseen(rows: Blocks, test_share: float) -> tuple[Blocks, int]:
    """Also returns the number of training and test rows that chose the features.

    Given test rows that did are only predicted. Otherwise a share of the others is held out.
    """
    seen = int(rows.reduce(lambda block: block[_SEEN].sum() * (block.role != UNLABELLED)))
    if test_share:
        folds = Folds(1, "holdout", test_share)
        return rows.hold_out(lambda block: (folds.numbers(block) == 0) & ~block[_SEEN]), seen
    numbers = rows.numbers

    def untested(block: Block) -> Iterator[Block]:
        for is_seen, part in block.split(block[_SEEN] & (block.role == TEST)):
            yield Block(numbers + block.number, UNLABELLED, part.columns) if is_seen else part

    return replace(rows.rewrite(untested), numbers=2 * numbers), seen


def _unseen_splits(rows: Blocks) -> Iterator[Blocks]:
    for split in validation_splits(rows):
        unseen = split.where(lambda block: ~block[_SEEN] | (block.role != TEST))
        if unseen.counts.rows[TEST]:
            yield unseen
