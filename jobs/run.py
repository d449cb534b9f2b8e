"""spark-submit entry point of `featboost run`."""

import sys

from featboost_spark.cli import main

main(["run", *sys.argv[1:]])
