"""spark-submit entry point of `featboost explain`."""

import sys

from featboost_spark.cli import main

main(["explain", *sys.argv[1:]])
