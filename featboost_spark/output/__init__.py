"""Feature sets, saved models and the report."""
