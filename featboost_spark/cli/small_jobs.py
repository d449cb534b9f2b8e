"""Which uses of a saved model are quicker without Spark."""

from collections.abc import Sequence

from featboost_spark.engine import jvm
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.listing import list_input
from featboost_spark.io.local_disk import local_location
from featboost_spark.io.results.model_folder import find_model

# The most bytes of models, and of input for them. A large model holds an encoder or a large pool,
# and takes far longer over each text.
_LIMITS = ((20_000_000, 8_000_000), (200_000_000, 100_000))


def is_small_job(source: str, out: str, runs: Sequence[str]) -> bool:
    """Whether the input and the runs' models are local and small, and no Spark is set up."""
    if jvm.is_set_up() or not jvm.are_local([source, out, *runs]):
        return False
    try:
        listing = list_input(local_location(source), source)
        models = [file for run in runs for file in find_model(local_location(run)).files()]
    except FeatBoostError:
        return True  # The command will refuse this, and needs no JVM to do so.
    if listing is None:  # It may be a table's name.
        return False
    model_size, size = (sum(file.size for file in files) for files in (models, listing.files))
    return any(model_size <= models_limit and size <= limit for models_limit, limit in _LIMITS)
