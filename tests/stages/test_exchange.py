from featboost_spark.stages.exchange import ordered_reduce


def test_the_tree_of_a_reduction_is_the_same_on_any_partitioning(spark):
    pairs = [(number, str(number)) for number in range(0, 600, 7)]
    trees = {
        ordered_reduce(spark.sparkContext.parallelize(order, partitions), "({} {})".format)
        for order, partitions in ((pairs, 1), (pairs[::-1], 3), (pairs, 40))
    }
    (tree,) = trees
    assert tree.replace("(", "").replace(")", "").split() == [text for _, text in pairs]
