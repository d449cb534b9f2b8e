"""Blocks, steps, the target, the model and its format. No Spark."""
