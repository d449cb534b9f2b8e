"""Algorithms over Arrow, NumPy and SciPy arrays. No Spark."""
