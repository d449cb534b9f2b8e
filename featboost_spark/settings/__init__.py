"""Each stage's settings, with their ranges. No Spark and no NumPy."""
