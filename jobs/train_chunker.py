"""spark-submit entry point of `featboost train-chunker`."""

import sys

from featboost_spark.cli import main

main(["train-chunker", *sys.argv[1:]])
