"""Plain TF-IDF over words: the baseline."""
