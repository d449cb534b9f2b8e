"""spark-submit entry point of `featboost evaluate`."""

import sys

from featboost_spark.cli import main

main(["evaluate", *sys.argv[1:]])
