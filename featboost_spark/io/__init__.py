"""Input formats, file systems and result folders. No Spark."""
