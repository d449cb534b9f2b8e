"""Near copies, splits, folds and metrics."""
