"""spark-submit entry point of `featboost transform`."""

import sys

from featboost_spark.cli import main

main(["transform", *sys.argv[1:]])
