"""Song et al.: noun-phrase entities, filled in by collaborative filtering."""
