import math
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from pyspark.ml.linalg import Vectors
from scipy import sparse

from featboost_spark.core.block import HASH, ID, KEY, Block
from featboost_spark.core.hashing import bucket, hash_rows
from featboost_spark.stages.candidates import key_join
from featboost_spark.stages.candidates.estimator import CandidateFilling
from featboost_spark.stages.candidates.key_range import KEYS
from featboost_spark.stages.candidates.keys import Entries, Keys
from featboost_spark.stages.candidates.settings import FillingSettings
from featboost_spark.stages.candidates.shard import ROWS, Shard
from featboost_spark.stages.candidates.steps import Filling, compare_rankings


def random_counts(seed, rows=60, width=14):
    """Small counts, so that weights tie; with empty rows, copies and two disjoint vocabularies."""
    random = np.random.default_rng(seed)
    counts = random.integers(1, 4, (rows, width)) * (random.random((rows, width)) < 0.3)
    counts[: rows // 2, width // 2 :] = counts[rows // 2 :, : width // 3] = 0
    counts[:3] = 0
    counts[10:20] = counts[9]
    return counts


def paper_weight(one, other):
    shared = np.flatnonzero((one != 0) & (other != 0))
    if not len(shared):
        return 0
    closeness = sum(
        1 - abs(Fraction(int(one[j]), int(one.max())) - Fraction(int(other[j]), int(other.max())))
        for j in shared
    )
    return float(closeness / min(np.count_nonzero(one), np.count_nonzero(other)))


def cosine(one, other):
    return round(float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) or 1)), 10)


def by_the_equations(counts, hashes, settings):
    weigh = paper_weight if settings.weight == "paper" else cosine
    lists, filled = [], counts.astype(float)
    for a, row in enumerate(counts):
        ranked = sorted(
            (-weigh(row, other), -np.count_nonzero(row * other), hashes[i], i)
            for i, other in enumerate(counts)
            if i != a and weigh(row, other) > settings.threshold
        )[: math.ceil(math.log2(len(counts)))]
        lists.append([(i, -weight) for weight, _, _, i in ranked])
        if ranked:
            total = sum(weight * counts[i] for i, weight in lists[a])
            divisor = sum(weight for _, weight in lists[a]) if settings.average else 1
            filled[a] = np.where(row == 0, total / divisor, row)
    return lists, filled


def shards_of(matrix, hashes, count, settings):
    ids = pa.array([str(row) for row in range(len(hashes))])
    pool = Block(0, "", {HASH: hashes, KEY: np.arange(len(hashes)), ID: ids, ROWS: matrix})
    return [Shard.of(n, count, [part], settings) for n, part in pool.split(bucket(hashes, count))]


def filling_of(shards, settings):
    """The step as `load` has it."""
    width, keys = shards[0].documents[ROWS].shape[1], None
    if settings.search == "keys":
        entries = Entries.joined([Entries.of(shard.documents, settings) for shard in shards])
        keys = Keys.of([Keys.summarise(entries, settings)], width)
    return Filling(settings, shards[0].shards, {}, 0, width, keys).with_pool(shards)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("weight", ["paper", "cosine"])
def test_candidates_and_filling_equal_the_equations_for_any_shard_count(seed, weight):
    counts = random_counts(seed)
    settings = FillingSettings(
        weight=weight,
        count=6,
        threshold=[0, 0.5, 1 / 4][seed % 3],
        average=seed % 2 == 0,
        search=["pruned", "exact", "keys", "exact"][seed % 4],
        postings=3000,  # These budgets cover so small a pool.
        pairs=100_000,
    )
    hashes = np.random.default_rng(seed).integers(0, 2**64, len(counts), np.uint64)
    matrix, shards = sparse.csr_matrix(counts), 1 + seed % 5
    step = filling_of(shards_of(matrix, hashes, shards, settings), settings)
    filled, lists = step.apply(matrix, hashes, matrix)
    expected_lists, expected = by_the_equations(counts, hashes, settings)
    for found, wanted in zip(lists.to_pylist(), expected_lists, strict=True):
        assert [int(entry["id"]) for entry in found] == [row for row, _ in wanted]
        assert [entry["weight"] for entry in found] == pytest.approx([w for _, w in wanted])
    np.testing.assert_allclose(filled.toarray(), expected, atol=1e-8)


@pytest.fixture(scope="module")
def zipf_rows():
    random = np.random.default_rng(0)
    rows = np.repeat(np.arange(9000), 20)
    columns = (3000 ** random.random(len(rows))).astype(int)
    counts = sparse.csr_matrix((np.ones(len(rows)), (rows, columns)))
    return counts.multiply(np.log(np.arange(counts.shape[1]) + 2)).tocsr()


@pytest.mark.parametrize("weight", ["paper", "cosine"])
def test_exact_search_spans_tiles_and_pruned_search_comes_close(zipf_rows, weight):
    hashes = hash_rows(zipf_rows)
    settings = FillingSettings(weight=weight, count=10, search="pruned")
    shards = shards_of(zipf_rows, hashes, 2, settings)
    queries = Block(0, "", {ROWS: zipf_rows[:20], HASH: hashes[:20]})
    exact, pruned = (
        filling_of(shards, settings).best_of(
            20, [(np.arange(20), shard.search(queries, exact)) for shard in shards]
        )
        for exact in (True, False)
    )
    pool = zipf_rows.toarray()
    pool /= (
        pool.max(1, keepdims=True) if weight == "paper" else np.linalg.norm(pool, axis=1)[:, None]
    )
    for query in range(20):
        held = np.flatnonzero(pool[query])
        if weight == "paper":
            closeness = (pool[:, held] > 0) * (1 - abs(pool[:, held] - pool[query, held]))
            weights = closeness.sum(1) / np.minimum(np.diff(zipf_rows.indptr), len(held))
        else:
            weights = pool[:, held] @ pool[query, held]
        best = np.sort(np.delete(weights, query))[::-1][:10]
        np.testing.assert_allclose(exact.weights[query], best, atol=1e-9)
    assert 0.85 < compare_rankings(pruned, exact)["similarity_share"] <= 1


@pytest.mark.parametrize("weight", ["paper", "cosine"])
def test_keys_list_the_documents_that_they_can_lift_furthest(zipf_rows, weight):
    signed = sparse.csr_matrix(zipf_rows[:800].multiply(np.resize([1, 1, -1], (800, 1))))
    settings = FillingSettings(weight=weight, count=5, search="keys", postings=7, pairs=30)
    [shard] = shards_of(signed, hash_rows(signed), 1, settings)
    keys, rows = filling_of([shard], settings).keys, shard.documents[ROWS].toarray()
    listed = keys.listing(shard.documents, settings).toarray()
    for key in range(2, 60):
        values = rows[:, key // 2] * (-1) ** key
        lift = values / np.linalg.norm(rows, axis=1) if weight == "cosine" else -(rows != 0).sum(1)
        assert listed[:, key].sum() == keys.lengths[key] == min(7, (values > 0).sum())
        assert (values[listed[:, key]] > 0).all()
        left_out = lift[(values > 0) & ~listed[:, key]]
        assert (left_out <= lift[listed[:, key]].min(initial=1) + 1e-6).all()
    pairs = keys.chosen_by(signed, settings) @ keys.lengths
    assert pairs.min() > 0
    assert pairs.max() < 30 + 7


def test_a_key_that_every_query_takes_is_spread_over_the_tasks():
    count, lengths = 400_000, np.full(50, 300)
    taken = np.column_stack([np.full(count, 7), 10 + np.arange(count) % 40]).ravel()
    asked = sparse.csr_matrix((np.ones(2 * count, bool), taken, 2 * np.arange(count + 1)))
    layout = key_join.Layout.of(asked.getnnz(axis=0), lengths, most_tasks=12)
    pool = Block(0, "", {KEYS: sparse.identity(50, bool, "csr"), HASH: np.arange(50)})
    lists = {task: set(part[HASH]) for task, part in layout.send_documents(pool)}
    sent = dict(layout.send_queries(Block(0, "", {KEYS: asked, HASH: np.zeros(count)})))
    loads = [part[KEYS].nnz for part in sent.values()]
    assert (len(loads), sum(loads)) == (12, 2 * count)
    assert max(loads) < 1.05 * min(loads)
    assert all(set(part[KEYS].indices) <= lists[task] for task, part in sent.items())
    assert set.union(*lists.values()) == set(taken)


@pytest.mark.parametrize(("weight", "shard_values"), [("paper", 9000), ("cosine", 10**6)])
def test_the_join_on_keys_equals_one_process_and_comes_close_to_exact(
    spark, zipf_rows, weight, shard_values, monkeypatch, tmp_path
):
    monkeypatch.setattr(key_join, "_LEAST_PAIRS_A_TASK", 400_000)
    rows = zipf_rows[[*range(1500), *[3] * 30]]
    vectors = [Vectors.sparse(rows.shape[1], row.indices, row.data) for row in rows]
    frame = spark.createDataFrame(list(enumerate(vectors)), ["id", "features"]).repartition(3)
    budgets = {"exactUpTo": 100, "postings": 60, "pairs": 500, "shardValues": shard_values}
    model = CandidateFilling(idCol="id", candidatesCol="similar", weight=weight, **budgets).fit(
        frame
    )
    assert model.findings["search"] == "keys"
    assert 0.9 < model.findings["similarity_share"] < 1
    model.save(str(tmp_path / "model"))
    found = sorted(type(model).load(str(tmp_path / "model")).transform(frame).collect())
    settings, hashes = model.step.settings, hash_rows(rows)
    filled, lists = filling_of(shards_of(rows, hashes, 2, settings), settings).apply(
        rows, hashes, rows
    )
    np.testing.assert_allclose([row.filled.toArray() for row in found], filled.toarray())
    for row, expected in zip(found, lists.to_pylist(), strict=True):
        assert [hashes[int(c.id)] for c in row.similar] == [hashes[int(c["id"])] for c in expected]


@pytest.mark.parametrize("shard_values", [40, 10_000])
def test_the_joins_equal_the_equations_on_dense_and_sparse_rows(spark, shard_values):
    counts = random_counts(1)
    vectors = [
        Vectors.dense(row) if at % 2 else Vectors.sparse(len(row), dict(enumerate(row)))
        for at, row in enumerate(counts.astype(float))
    ]
    frame = spark.createDataFrame(list(enumerate(vectors)), ["id", "features"]).repartition(3)
    stage = CandidateFilling(idCol="id", candidatesCol="candidates", shardValues=shard_values)
    rows = sorted(stage.fit(frame).transform(frame).collect())
    lists, expected = by_the_equations(counts, hash_rows(counts), stage.settings)
    np.testing.assert_allclose([row.filled.toArray() for row in rows], expected, atol=1e-8)
    for row, wanted in zip(rows, lists, strict=True):
        found = [counts[int(candidate.id)].tolist() for candidate in row.candidates]
        assert found == [counts[at].tolist() for at, _ in wanted]
