"""The genetic search of Arpita, Kumar and Garg, over boolean masks of columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from featboost_spark.stages.genetic.settings import GeneticSettings

# Masks, one a row, to their errors.
Fitness = Callable[[np.ndarray], np.ndarray]

_LEAST_GAIN = 1e-3  # A smaller relative gain does not renew the search's patience.
_SMALLEST_START = 0.1  # Ranked first masks range from the size limit down to this share of it.


@dataclass(frozen=True)
class SearchResult:
    """The best mask with its error, each generation's figures, and the masks scored."""

    mask: np.ndarray
    error: float
    history: list[dict[str, Any]]
    evaluations: int


class CachedFitness:
    """Asks for each distinct mask once, and for a whole generation in one call."""

    def __init__(self, fitness: Fitness) -> None:
        self.fitness = fitness
        self.known: dict[bytes, float] = {}

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        keys = [bits.tobytes() for bits in np.packbits(masks, axis=1)]
        new = {key: at for at, key in enumerate(keys) if key not in self.known}
        if new:
            self.known.update(zip(new, self.fitness(masks[list(new.values())]), strict=True))
        return np.array([self.known[key] for key in keys])


def size_limit(width: int, settings: GeneticSettings) -> int:
    """The most columns that a mask over `width` columns may keep."""
    return max(1, min(int(settings.max_share * width + 1e-9), settings.max_features or width))


def search(
    fitness: Fitness,
    width: int,
    rankings: Sequence[np.ndarray],
    settings: GeneticSettings,
    seed: int,
) -> SearchResult:
    """Algorithms 1, 3 and 7. A ranking lists the columns, best first; none gives a random start."""
    random, cached = np.random.default_rng(seed), CachedFitness(fitness)
    limit = size_limit(width, settings)
    if rankings:
        population = ranked_population(rankings, limit, settings.population)
    else:
        population = repair(random_population(width, settings, random), limit, random)
    history: list[dict[str, Any]] = []
    record, idle = np.inf, 0
    while True:
        errors, sizes = cached(population), population.sum(axis=1)
        costs = errors + np.abs(errors) * settings.size_penalty * sizes / width
        order = np.lexsort((sizes, costs))
        best, population = order[0], population[order]
        history.append(
            {
                "generation": len(history) + 1,
                "best_error": float(errors[best]),
                "mean_error": float(errors.mean()),
                "size": int(sizes[best]),
            }
        )
        idle += 1
        if costs[best] + _LEAST_GAIN * abs(costs[best]) < record:
            record, idle = costs[best], 0
        if len(history) == settings.generations or idle == settings.patience:
            return SearchResult(population[0], float(errors[best]), history, len(cached.known))
        parents = select(population, settings, random)
        children = cross(parents, settings.population - settings.elite, random)
        children = repair(mutate(children, settings, random), limit, random)
        population = np.vstack([population[: settings.elite], children])


def random_population(
    width: int, settings: GeneticSettings, random: np.random.Generator
) -> np.ndarray:
    """Algorithm 2: all bits on, then a random share off."""
    return random.random((settings.population, width)) >= settings.start_off


def ranked_population(rankings: Sequence[np.ndarray], limit: int, count: int) -> np.ndarray:
    """The head of each ranking, at several sizes, which lie closest together near the limit."""
    steps = np.linspace(0, 1, -(-count // len(rankings)))
    sizes = np.ceil(limit * _SMALLEST_START ** (steps**2)).astype(int)
    population = np.zeros((count, len(rankings[0])), bool)
    for at, mask in enumerate(population):
        step, ranking = divmod(at, len(rankings))
        mask[rankings[ranking][: sizes[step]]] = True
    return population


def select(
    best_first: np.ndarray, settings: GeneticSettings, random: np.random.Generator
) -> np.ndarray:
    """Algorithm 4: the best masks and some random ones, shuffled."""
    lucky = random.integers(len(best_first), size=settings.random_parents)
    return random.permutation(np.vstack([best_first[: settings.best_parents], best_first[lucky]]))


def cross(parents: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Algorithm 5: the i-th parent pairs with the i-th from the end; each bit comes from either."""
    pairs = np.arange(count) % max(len(parents) // 2, 1)
    from_second = random.random((count, parents.shape[1])) <= 0.5
    return np.where(from_second, parents[-1 - pairs], parents[pairs])


def mutate(masks: np.ndarray, settings: GeneticSettings, random: np.random.Generator) -> np.ndarray:
    """Algorithm 6. Going both ways, bits turn on as often as off, however few of them are on."""
    mutated = masks.copy()
    for at in np.flatnonzero(random.random(len(masks)) < settings.mutation_rate):
        on, off = np.flatnonzero(masks[at]), np.flatnonzero(~masks[at])
        changes = max(1, random.binomial(len(on), settings.mutation_share))
        gained = random.integers(changes + 1) if settings.mutation == "both" else 0
        mutated[at, random.permutation(on)[: changes - gained]] = False
        mutated[at, random.permutation(off)[:gained]] = True
    return mutated


def repair(masks: np.ndarray, limit: int, random: np.random.Generator) -> np.ndarray:
    """Give an empty mask one column, and take random ones from a mask over the limit. In place."""
    for mask in masks:
        on = np.flatnonzero(mask)
        if not len(on):
            mask[random.integers(len(mask))] = True
        elif len(on) > limit:
            mask[random.permutation(on)[limit:]] = False
    return masks
