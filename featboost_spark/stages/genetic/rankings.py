"""Orders of the columns, best first, from which the genetic search starts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_MOST_FACTOR_VALUES = 1 << 24


@dataclass(frozen=True)
class Scatter:
    """Products of the centred columns with each other and with the one-hot classes."""

    squares: np.ndarray  # [columns]
    with_classes: np.ndarray  # [columns, classes]
    with_column: Callable[[int], np.ndarray]

    def rankings(self, count: int, ridge: float) -> list[np.ndarray]:
        """By forward selection of `count` columns, by each column's own merit, and by variance."""
        alone = by_own_merit(self.with_classes, self.squares + ridge)
        return [self._forward(count, ridge), alone, _descending(self.squares)]

    def _forward(self, count: int, ridge: float) -> np.ndarray:
        """Each next column is the one that most lowers the ridge loss, so copies come last."""
        width = len(self.squares)
        factor = np.zeros((min(count, _MOST_FACTOR_VALUES // width), width))
        unexplained, with_residuals = self.squares + ridge, self.with_classes.copy()
        chosen: list[int] = []
        gains = _gains(with_residuals, unexplained)
        for step in range(len(factor)):
            best = int(gains.argmax())
            if gains[best] <= 0:
                break
            chosen.append(best)
            length = np.sqrt(unexplained[best])
            factor[step] = (self.with_column(best) - factor[:step, best] @ factor[:step]) / length
            with_residuals -= np.outer(factor[step], with_residuals[best] / length)
            unexplained -= factor[step] ** 2
            unexplained[best] = 0
            gains = _gains(with_residuals, unexplained * (unexplained > 1e-9 * self.squares))
        rest = _descending(gains)
        return np.concatenate([np.array(chosen, int), rest[~np.isin(rest, chosen)]])


def by_own_merit(with_classes: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The columns by how much each alone lowers the loss. The arguments are as in `Scatter`."""
    return _descending(_gains(with_classes, squares))


def _gains(with_classes: np.ndarray, squares: np.ndarray) -> np.ndarray:
    explained = np.einsum("ij,ij->i", with_classes, with_classes)
    return explained / np.where(squares > 0, squares, np.inf)


def _descending(values: np.ndarray) -> np.ndarray:
    return np.argsort(-values, kind="stable")
