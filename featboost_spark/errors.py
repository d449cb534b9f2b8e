"""The error that users can act on."""


class FeatBoostError(ValueError):
    """A problem with the input or the settings. The command line shows it as one line."""


CONNECT_MESSAGE = (
    "FeatBoost needs RDDs, which Spark Connect does not have. "
    "Use a classic session: unset SPARK_REMOTE, and give --master or use spark-submit."
)
