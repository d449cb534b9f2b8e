"""`featboost jobs`."""


def jobs() -> None:
    """Print the folder of the spark-submit entry points.

    \b
    Example:
      spark-submit "$(featboost jobs)/run.py" messages.csv --out run
    """
    from featboost_spark.recipes.loading import shipped_folder

    print(shipped_folder("jobs"))
