"""A folder for each recipe: its settings, and its stages in order."""
