"""A vocabulary, counted on the executors."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from featboost_spark.core.block import Block
from featboost_spark.engine.blocks import Blocks
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.terms import vocabulary
from featboost_spark.stages.terms.ngrams import Ngrams
from featboost_spark.stages.terms.settings import TermSettings
from featboost_spark.stages.terms.steps import TermMatrix
from featboost_spark.stages.terms.vocabulary import Tally


def fit_terms(
    data: Blocks, column: str, settings: TermSettings, kind: str | None = None
) -> tuple[TermMatrix, dict[str, int]]:
    """The step for a column of tokens, and its findings. `kind` names every term's kind."""
    documents = data.count()
    tally, distinct, eligible = count_terms(data, column, settings)
    if not len(tally.keys):
        raise FeatBoostError(
            f"None of the {distinct:,} distinct {kind or 'term'} features is within min_df="
            f"{settings.min_df} and max_df={settings.max_df} of {documents:,} documents. "
            "Add documents or widen those settings."
            if distinct
            else f"The training documents hold no {kind or 'word'}. Check the text column."
        )
    names = _spell(data, column, settings, tally.origins)
    scales = vocabulary.inverse_document_frequency(tally, settings, documents)
    features = {
        "name": names["name"],
        "kind": pa.repeat(kind, len(names)) if kind else names["kind"],
        "documents": tally.documents,
    }
    if settings.use_idf:
        features["idf"] = scales
    findings = {"distinct": distinct, "within_limits": eligible, "kept": len(names)}
    return TermMatrix(settings, tally.keys, scales, pa.table(features)), findings


def count_terms(data: Blocks, column: str, settings: TermSettings) -> tuple[Tally, int, int]:
    """The vocabulary; the count of distinct terms; and how many lie within the document limits."""
    documents, ranges = data.count(), data.dataset.partitions
    # Keys are spread evenly, so no range holds much over its share of the vocabulary.
    share = int(1.1 * settings.max_features / ranges) + 1000

    def scatter(_: int, blocks: Iterable[Block]) -> Iterator[tuple[int, Tally]]:
        tallies = [vocabulary.tally_terms(b[column], settings, b.number) for b in blocks]
        if tallies:
            tally = vocabulary.merge_tallies(tallies)
            parts = (tally.keys % np.uint64(ranges)).astype(np.uint16)
            for part, terms in Block(0, "", tally._asdict()).split(parts):
                yield part, Tally(**terms.columns)

    def choose(group: tuple[int, list[Tally]]) -> tuple[Tally, int, int]:
        merged = vocabulary.merge_tallies(group[1])
        eligible = vocabulary.within_document_limits(merged, settings, documents)
        best = vocabulary.most_frequent(eligible, share) if len(eligible.keys) > share else eligible
        return best, len(merged.keys), len(eligible.keys)

    chosen = data.dataset.map_partitions(scatter).group(ranges).map(choose).collect()
    if not chosen:
        return Tally(*np.zeros((4, 0), np.int64)), 0, 0
    tallies, distinct, eligible = zip(*chosen, strict=True)
    tally = vocabulary.most_frequent(vocabulary.concatenate_tallies(tallies), settings.max_features)
    return tally, sum(distinct), sum(eligible)


def _spell(data: Blocks, column: str, settings: TermSettings, origins: np.ndarray) -> pa.Table:
    order = np.argsort(origins)
    ascending = data.cluster.share(origins[order])

    def spell(block: Block) -> list[pa.Table]:
        first, last = np.searchsorted(ascending.value, [block.number << 32, block.number + 1 << 32])
        places = ascending.value[first:last] & 0xFFFFFFFF
        return [Ngrams(block[column], settings).spell(places)] if len(places) else []

    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return pa.concat_tables(data.reduce(spell)).take(ranks)
