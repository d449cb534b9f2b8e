from featboost_spark.cli import main

main()
