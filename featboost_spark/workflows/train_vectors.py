"""`featboost train-vectors`: a table of word vectors, from an encoder and unlabelled text."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import HASH, TEXT, Block
from featboost_spark.core.model import Model
from featboost_spark.core.progress import Progress
from featboost_spark.core.target import Target
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.session import open_cluster
from featboost_spark.io.results.single_file import require_replaceable, write_whole
from featboost_spark.stages.encoder.steps import Encoder
from featboost_spark.stages.encoder.weights import load_encoder
from featboost_spark.stages.meaning.distilling import choose_pieces, distil
from featboost_spark.text.pages import PageReader
from featboost_spark.text.words import split_words
from featboost_spark.workflows.documents import load_new_documents
from featboost_spark.workflows.inputs import input_locations, open_corpora
from featboost_spark.workflows.request import Request

_CHARACTERS_A_TOKEN = 4  # A text is cut to about what the encoder reads, so both see the same.
_SEQUENCES_A_TASK = 5000


def train_vectors(request: Request, progress: Progress, rows: int, texts: int) -> dict[str, Any]:
    """Write a table of at most `rows` pieces, fitted to about `texts` texts at most.

    Returns the counts of `rows`, `dimensions` and `texts`, and the fit's mean `cosine`.
    """
    recipe = request.recipe
    with open_cluster(request.master) as cluster:
        target = locate(request.out, cluster.context)
        require_replaceable(target, request.overwrite, input_locations(cluster, request, ""))
        [corpus] = open_corpora(cluster, request, progress)
        with progress.stage("fetch the encoder"):
            encoder = load_encoder(recipe.encoder)
        with progress.stage("read"):
            reader = Model(PageReader(request.seed), [], Target(), request.seed, {})
            documents = load_new_documents(corpus, reader, recipe.max_unreadable)
            longest = _CHARACTERS_A_TOKEN * encoder.max_tokens

            def start(block: Block) -> dict[str, pa.Array]:
                return {TEXT: pc.utf8_slice_codeunits(block[TEXT].field("text"), 0, longest)}

            sample = documents.blocks.sample(texts).add(start, []).collect(TEXT, HASH)
            # Distinct texts in the order of their hashes, whatever the input's order.
            distinct = sample[TEXT].take(np.unique(sample[HASH], return_index=True)[1])
        with progress.stage("choose the pieces"):
            tokens = split_words(distinct, "rich")
            pieces = choose_pieces(encoder.compiled_tokenizer, tokens, rows)
        progress.note(encoder.forecast(distinct[:400], len(distinct), cluster.cores))
        with progress.stage("encode"):
            encodings = _encode(cluster, encoder, encoder.token_ids(distinct))
            alone = _encode(cluster, encoder, list(pieces.values()))
        with progress.stage("fit"):
            table, cosine = distil(pa.array(list(pieces), pa.string()), alone, tokens, encodings)
            write_whole(target, lambda unfinished: unfinished.write_bytes(table.to_bytes()))
    count, dimensions = table.codes.shape
    return {"rows": count, "dimensions": dimensions, "texts": len(distinct), "cosine": cosine}


def _encode(cluster: Cluster, encoder: Encoder, sequences: list[list[int]]) -> np.ndarray:
    shared, size = cluster.share(encoder), _SEQUENCES_A_TASK
    parts = [sequences[first : first + size] for first in range(0, len(sequences), size)]
    return np.vstack(Dataset.of(cluster, parts).map(lambda p: shared.value.encode(p)).collect())
