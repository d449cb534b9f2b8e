"""One pyspark.ml Estimator or Transformer for each step."""
