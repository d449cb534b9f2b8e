"""spark-submit entry point of `featboost predict`."""

import sys

from featboost_spark.cli import main

main(["predict", *sys.argv[1:]])
