"""Gathers what the report shows, and writes it."""

from typing import Any

import pyarrow as pa

from featboost_spark.stages.blocks import Blocks
from featboost_spark.storage import Location
from featboost_spark.text.pipeline import TextPipeline


def write_report(
    metrics: dict[str, Any],
    features: pa.Table,
    steps: TextPipeline,
    documents: Blocks,
    predicted: Blocks,
    folder: Location,
) -> None:
    pass
