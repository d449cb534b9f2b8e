"""Small, readable feature sets for text classification, on Spark."""
