"""The pool documents that are listed under some keys, and the search among them."""

from collections.abc import Sequence

from featboost_spark.core.block import HASH, KEY, Block, stack_blocks
from featboost_spark.stages.candidates.keys import Keys
from featboost_spark.stages.candidates.lists import Lists
from featboost_spark.stages.candidates.postings import scaled_rows
from featboost_spark.stages.candidates.ranking import Ranking
from featboost_spark.stages.candidates.settings import CandidateSettings
from featboost_spark.stages.candidates.shard import PLACE, ROWS, Shard, barred_rows

KEYS = "keys"  # bool[rows, keys]: where a document is listed, or which keys a query takes.


def listed_documents(shard: Shard, keys: Keys) -> Block:
    """What a `KeyRange` needs of a shard's documents."""
    columns = {PLACE: shard.places, KEYS: keys.listing(shard.documents, shard.settings)}
    return shard.documents.select(HASH, KEY, ROWS).with_columns(columns)


def with_keys(queries: Block, keys: Keys, settings: CandidateSettings) -> Block:
    """The queries with KEYS."""
    return queries.with_columns({KEYS: keys.chosen_by(queries[ROWS], settings)})


class KeyRange:
    """Built from parts of `listed_documents`, at most one of each shard."""

    def __init__(self, parts: Sequence[Block], settings: CandidateSettings) -> None:
        # In the order of their places, by which ties are broken.
        documents = stack_blocks(sorted(parts, key=lambda part: part[PLACE][0]))
        self._settings, self._paper = settings, settings.weight == "paper"
        self._names = documents.select(HASH, KEY, PLACE)
        self._lists = Lists(scaled_rows(documents[ROWS], self._paper), documents[KEYS], self._paper)

    def search(self, queries: Block) -> Ranking:
        """The best documents under each query's KEYS."""
        settings = self._settings
        ranking = Ranking.empty(len(queries), settings.count or 1, settings.threshold)
        barred = barred_rows(self._names, queries, settings.exclude_copies)
        self._lists.search(scaled_rows(queries[ROWS], self._paper), queries[KEYS], barred, ranking)
        found = ranking.places >= 0
        ranking.places[found] = self._names[PLACE][ranking.places[found]]
        return ranking
