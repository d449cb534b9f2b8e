"""spark-submit entry point of `featboost experiment`."""

import sys

from featboost_spark.cli import main

main(["experiment", *sys.argv[1:]])
