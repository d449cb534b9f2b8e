"""How much a feature's presence tells about the class."""

import numpy as np
from scipy import sparse
from scipy.special import xlogy


def information_gain(presence: sparse.csr_matrix, class_counts: np.ndarray) -> np.ndarray:
    """Each feature's mutual information with the class, in bits."""

    def spread(counts: np.ndarray) -> np.ndarray:
        return xlogy(counts, counts)

    rows, width = class_counts.sum(), presence.shape[1]
    sizes, holding = np.repeat(class_counts, np.diff(presence.indptr)), presence.data
    # A class without the feature adds nothing here, so the counts stay sparse.
    joint = spread(holding) + spread(sizes - holding) - spread(sizes)
    documents = np.bincount(presence.indices, holding, width)
    marginal = spread(documents) + spread(rows - documents) - spread(rows)
    gains = (np.bincount(presence.indices, joint, width) - marginal) / (rows * np.log(2))
    return gains.clip(min=0).round(12)  # Equal gains tie, whatever the order of the sums.
