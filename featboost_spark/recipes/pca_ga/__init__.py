"""Arpita et al.: TF-IDF, principal components and a genetic search."""
