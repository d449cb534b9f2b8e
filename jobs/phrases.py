"""spark-submit entry point of `featboost phrases`."""

import sys

from featboost_spark.cli import main

main(["phrases", *sys.argv[1:]])
