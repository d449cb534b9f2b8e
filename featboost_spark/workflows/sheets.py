"""What `audit` and `suggest` share: documents whose ids can come back through `--relabel`."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import HASH, ID, TEXT, Block
from featboost_spark.core.hashing import hash_strings
from featboost_spark.core.progress import Progress
from featboost_spark.core.settings import changed
from featboost_spark.core.target import Target
from featboost_spark.engine.reading.corpus import Corpus
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.columns import listed
from featboost_spark.stages.classifiers.estimator import require_suited
from featboost_spark.workflows.documents import Documents
from featboost_spark.workflows.loading import load_request
from featboost_spark.workflows.repeats import count_repeated_ids
from featboost_spark.workflows.request import Request

SHEET_COLUMNS = (ID, "text", "label", "suggestion")

_MOST_CHARACTERS = 30_000  # A spreadsheet's cell holds 32,767.


def load_for_sheet(
    corpus: Corpus, request: Request, progress: Progress, few_labels: bool = False
) -> Documents:
    """The documents, without any test rows. An id that names several texts is refused.

    With `few_labels`, the labels may be of one class or all distinct.
    """
    request = replace(request, recipe=changed(request.recipe, {"test_share": 0}))
    documents = load_request([corpus], request, progress, few_labels=few_labels)
    require_suited(request.recipe.classifier, documents.blocks.target)
    with progress.stage("read"):
        repeats = count_repeated_ids(documents.blocks.where(is_first_of_its_id))
    if repeats["repeated_ids"]:
        raise FeatBoostError(
            f"Several texts share the id {listed(repeats['repeated_id_examples'], 5)}, so "
            "--relabel could not take the sheet back. Name a column of distinct values with --id. "
            "Without any id column, rows are named by their place in the input."
        )
    return documents


def is_first_of_its_id(block: Block) -> np.ndarray:
    """bool[rows]: false where an earlier row has the same id and text. One label serves both."""
    pairs = np.column_stack([block[HASH], hash_strings(block[ID])])
    return np.isin(np.arange(len(block)), np.unique(pairs, axis=0, return_index=True)[1])


def sheet_fields(target: Target) -> list[tuple[str, pa.DataType]]:
    """The SHEET_COLUMNS with their types. Several labels a row are lists."""
    types = pa.string(), pa.string(), target.arrow_type, target.arrow_type
    return list(zip(SHEET_COLUMNS, types, strict=True))


def sheet_text(block: Block) -> pa.StringArray:
    """The rows' visible text, cut to what a spreadsheet can hold."""
    return pc.utf8_slice_codeunits(block[TEXT].field("text"), 0, _MOST_CHARACTERS)
