"""Tokeniser, tagger and chunker over Arrow arrays. No Spark."""
