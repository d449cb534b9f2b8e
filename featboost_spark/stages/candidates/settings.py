"""Settings of candidate search and of filling."""

from typing import Literal

from pydantic import Field, PositiveInt

from featboost_spark.core.settings import Settings
from featboost_spark.core.tags import saved_as


class CandidateSettings(Settings):
    """How a document's candidates are found."""

    weight: Literal["paper", "cosine"] = "paper"
    """The similarity W: the paper's equation 2, or the cosine."""
    count: int | None = Field(None, ge=1, le=1000)
    """Candidates for each document; by default log2 of the pool's size, rounded up."""
    threshold: float = Field(0.0, ge=0, le=1)
    """The paper's xi: a candidate's weight must be above it."""
    search: Literal["auto", "exact", "keys", "pruned"] = "auto"
    """"auto" is exact up to `exact_up_to` documents in the pool, and a join on keys beyond."""
    exact_up_to: PositiveInt = 80_000
    """The largest pool that "auto" searches exactly."""
    postings: PositiveInt | None = None
    """Documents listed under each feature. By default 300 for the cosine; for the paper's weight,
    200 in the join on keys and 3,000 in the pruned search."""
    pairs: PositiveInt | None = None
    """Join on keys: about how many documents each one is weighed against; by default 3,000 for the
    cosine, and 7,000 for the paper's weight, whose best matches are harder to foresee."""
    shortlist: PositiveInt = 150
    """Pruned search: documents whose weight is then computed in full."""
    shard_values: PositiveInt = 4_000_000
    """Non-zero values in one shard of the pool. Exact results do not depend on it."""
    exclude_copies: bool = False
    """Keep every copy of a text, not just the document itself, out of its candidates."""


@saved_as("filling-settings")
class FillingSettings(CandidateSettings):
    """How candidates are found, and how their values fill a document's."""

    combine: Literal["fill", "add", "replace"] = "fill"
    """The candidates' values fill absent features, are added to all, or replace them."""
    average: bool = True
    """Divide the weighted sum by the sum of the weights. False is equation 5 as printed."""
