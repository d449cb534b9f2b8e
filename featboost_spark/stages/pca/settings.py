"""Settings of PCA."""

from pydantic import Field, NonNegativeInt, PositiveInt

from featboost_spark.core.settings import Settings


class PcaSettings(Settings):
    """The section `pca`."""

    components: PositiveInt = 300
    """The number of components or, with `variance`, the cap on it."""
    variance: float | None = Field(None, gt=0, le=1)
    """Keep the fewest components that hold this share of the variance."""
    scale: bool = False
    """Divide each column by its standard deviation first."""
    passes: NonNegativeInt = 12
    """The most passes that refine the components; they stop sooner when they settle. Fewer are
    quicker and capture less variance."""
    slab_values: PositiveInt = 16_000_000
    """Non-zero values that one process multiplies at a time. A matrix with no more than this is
    decomposed on the driver, and a larger one on the executors."""
