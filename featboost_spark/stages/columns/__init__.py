"""The columns beside the text, such as numbers, categories, dates and vectors, as features."""
