"""spark-submit entry point of `featboost suggest`."""

import sys

from featboost_spark.cli import main

main(["suggest", *sys.argv[1:]])
