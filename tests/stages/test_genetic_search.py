import numpy as np
import pytest

from featboost_spark.stages.genetic import search as genetic
from featboost_spark.stages.genetic.settings import GeneticSettings

PAPER = {"start": "random", "mutation": "off", "elite": 0, "size_penalty": 0, "patience": None}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_a_random_start_turns_a_share_of_the_bits_off(random):
    population = genetic.random_population(500, GeneticSettings(start_off=0.3), random)
    assert population.shape == (24, 500)
    assert population.mean() == pytest.approx(0.7, abs=0.02)


def test_parents_are_the_best_and_some_at_random(random):
    settings = GeneticSettings(best_parents=3, random_parents=5)
    places = genetic.select(np.eye(40, dtype=bool), settings, random).argmax(axis=1)
    assert len(places) == 8 and {0, 1, 2} <= set(places) and places.max() > 2


def test_children_mix_their_pair_and_leave_the_parents_alone(random):
    parents = np.repeat(np.eye(4, dtype=bool), 100, axis=1)
    before = parents.copy()
    shares = genetic.cross(parents, 5, random).reshape(5, 4, 100).mean(axis=2)
    expected = np.array([[1, 0, 0, 1], [0, 1, 1, 0]] * 3)[:5] / 2
    np.testing.assert_allclose(shares, expected, rtol=0.35)
    np.testing.assert_array_equal(parents, before)


@pytest.mark.parametrize("mutation", ["off", "both"])
def test_only_two_way_mutation_turns_bits_on(random, mutation):
    masks = random.random((200, 300)) < 0.1
    mutated = genetic.mutate(masks, GeneticSettings(mutation=mutation), random)
    assert (masks & ~mutated).any()
    assert (mutated & ~masks).any() == (mutation == "both")
    assert (masks != mutated).any(axis=1).mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("options", [{}, PAPER | {"mutation_rate": 1, "mutation_share": 1}])
def test_masks_are_asked_for_once_and_are_never_empty_or_over_the_limit(options):
    asked = []

    def fitness(masks):
        asked.extend(map(tuple, masks))
        return 1 / masks.sum(axis=1)

    settings = GeneticSettings(max_features=3, **options)
    outcome = genetic.search(fitness, 200, [] if options else [np.arange(200)], settings, 0)
    assert len(asked) == len(set(asked)) == outcome.evaluations
    assert {sum(mask) for mask in asked} <= {1, 2, 3}


def test_the_search_finds_a_planted_mask_and_never_loses_its_best():
    planted = np.arange(30) % 4 == 0
    settings = GeneticSettings(generations=200, patience=30, size_penalty=0)
    outcome = genetic.search(lambda masks: 1.0 + (masks != planted).sum(1), 30, [], settings, 0)
    errors = [entry["best_error"] for entry in outcome.history]
    np.testing.assert_array_equal(outcome.mask, planted)
    assert errors == sorted(errors, reverse=True) and len(errors) < 200


def test_the_size_penalty_drops_columns_that_barely_help():
    def fitness(masks):
        return 1 - 1e-6 * masks.sum(axis=1)

    def size(penalty):
        settings = GeneticSettings(size_penalty=penalty)
        return genetic.search(fitness, 100, [np.arange(100)], settings, 0).mask.sum()

    assert size(0) == 45 and size(0.01) <= 5
