from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from tests.helpers import dataset_of


def test_the_tree_of_a_reduction_is_the_same_on_any_partitioning(spark):
    pairs = [(number, str(number)) for number in range(0, 600, 7)]
    trees = {
        dataset_of(spark, order, partitions).reduce("({} {})".format)
        for order, partitions in ((pairs, 1), (pairs[::-1], 3), (pairs, 40))
    }
    (tree,) = trees
    assert tree.replace("(", "").replace(")", "").split() == [text for _, text in pairs]


def test_a_join_keeps_each_datasets_values_apart(spark):
    left, right = dataset_of(spark, [(1, "a"), (2, "b")]), dataset_of(spark, [(1, "c"), (3, "d")])
    joined = sorted(left.join(right, partitions=2).collect())
    assert joined == [(1, ["a"], ["c"]), (2, ["b"], []), (3, [], ["d"])]


def test_datasets_shuffled_alike_meet_partition_by_partition(spark):
    many = dataset_of(spark, [(n % 3, n) for n in range(9)]).shuffle(3)
    one = dataset_of(spark, [(n, -n) for n in range(3)]).shuffle(3)
    met = [(sorted(values), other) for values, other in many.beside(one).collect()]
    assert met == [([0, 3, 6], 0), ([1, 4, 7], -1), ([2, 5, 8], -2)]


def test_a_cluster_releases_its_caches_and_those_of_its_scopes(spark):
    with Cluster(spark.sparkContext) as cluster:
        cached = [Dataset.of(owner, [1, 2]).compute() for owner in (cluster, cluster.scope())]
        assert all(dataset.rdd.is_cached for dataset in cached)
    assert not any(dataset.rdd.is_cached for dataset in cached)


def test_items_brought_together_can_be_computed_again_after_an_executor_is_lost(spark):
    pairs = Dataset.of(Cluster(spark.sparkContext), [(at % 3, at) for at in range(9)], 3)
    together = pairs.shuffle(3).in_one_partition()
    assert together.partitions == 1
    assert sorted(together.repeated(2).collect()) == sorted(2 * pairs.collect())
    assert together.rdd._jrdd.rdd().outputDeterministicLevel().toString() != "INDETERMINATE"
