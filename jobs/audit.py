"""spark-submit entry point of `featboost audit`."""

import sys

from featboost_spark.cli import main

main(["audit", *sys.argv[1:]])
