import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB

from featboost_spark.core.block import LABEL, TRAIN, UNIT, Block
from featboost_spark.core.target import Target
from featboost_spark.engine.blocks import Blocks
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.genetic import fitness
from featboost_spark.stages.genetic.estimator import GeneticSelector, GeneticSelectorModel
from featboost_spark.stages.genetic.estimator_fitness import FitnessEvaluator
from featboost_spark.stages.genetic.settings import GeneticSettings
from featboost_spark.validation.folds import Folds
from tests.helpers import dataset_of

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(280, 20))
ROWS[:, 9] = ROWS[:, 4] + 0.01 * ROWS[:, 9]
LABELS = ((2 * ROWS[:, 4] + ROWS[:, 15]) > 0).astype(np.int32)
WHOLE = Block(0, TRAIN, {"features": ROWS, LABEL: LABELS, UNIT: np.arange(280, dtype=np.uint64)})
QUICK = {"population": 6, "generations": 2, "folds": 3}


def blocks_of(spark, partitions=2, whole=WHOLE):
    parts = whole.split(np.arange(len(whole)) // 40)
    blocks = [Block(number, TRAIN, part.columns) for number, part in parts]
    return Blocks(dataset_of(spark, blocks, partitions), frozenset(), Target.numbered(2), 7)


def score(estimator, model, targets, scoring):
    folds = PredefinedSplit(Folds(3).numbers(WHOLE))
    rows = ROWS[:, model.selectedFeatures]
    return cross_val_score(estimator, rows, targets, cv=folds, scoring=scoring).mean()


def test_any_partitioning_gives_one_mask_with_cross_val_scores_error(spark, monkeypatch):
    monkeypatch.setattr(fitness, "_SHARD_BYTES", 8000)
    selector = GeneticSelector(start="random", **QUICK)
    first, *others = (selector.fit_blocks(blocks_of(spark, count)) for count in (1, 2, 7))
    for other in others:
        assert (other.selectedFeatures, other.findings) == (first.selectedFeatures, first.findings)
    expected = -score(Ridge(), first, np.eye(2)[LABELS], "neg_mean_squared_error")
    assert first.findings["error"] == pytest.approx(expected, rel=1e-10)


def test_mixed_vectors_keep_the_informative_columns_without_a_copy(spark):
    vectors = [
        Vectors.dense(row) if at % 2 else Vectors.sparse(20, dict(enumerate(row)))
        for at, row in enumerate(ROWS)
    ]
    rows = list(zip(vectors, LABELS.tolist(), strict=True))
    frame = spark.createDataFrame(rows, ["features", "label"])
    model = GeneticSelector(maxFeatures=2, **QUICK).fit(frame)
    assert model.selectedFeatures in ([4, 15], [9, 15])
    selected = [row.selected.toArray() for row in model.transform(frame).collect()]
    np.testing.assert_array_equal(selected, ROWS[:, model.selectedFeatures])


def test_an_estimator_object_is_the_fitness_and_is_not_needed_to_load(spark, tmp_path):
    selector = GeneticSelector(estimator=GaussianNB(), scoring="f1_macro", **QUICK)
    model = selector.fit_blocks(blocks_of(spark))
    expected = 1 - score(GaussianNB(), model, LABELS, "f1_macro")
    assert model.findings["error"] == pytest.approx(expected)
    model.save(str(tmp_path / "model"))
    loaded = GeneticSelectorModel.load(str(tmp_path / "model"))
    assert loaded.selectedFeatures == model.selectedFeatures
    assert loaded.getEstimator() == "GaussianNB()"


def test_a_named_regressor_of_one_output_is_fitted_to_each_class():
    settings = GeneticSettings(estimator="sklearn.svm.LinearSVR", estimator_params={"C": 0.1})
    judge = FitnessEvaluator.of(settings, 5)
    assert judge.estimator.fit(ROWS, np.eye(2)[LABELS]).predict(ROWS).shape == (280, 2)
    assert (judge.estimator.estimator.C, judge.estimator.estimator.random_state) == (0.1, 5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"estimator": "sklearn.svm.Missing"}, "Missing"),
        ({"estimator": "pathlib.Path"}, "not a scikit-learn estimator"),
        ({"estimator": "sklearn.svm.SVC", "estimator_params": {"cost": 1}}, "cost"),
        ({"estimator": "sklearn.svm.SVC", "scoring": "best"}, "scoring"),
    ],
)
def test_an_unusable_estimator_is_refused(options, cause):
    with pytest.raises(FeatBoostError, match=cause):
        FitnessEvaluator.of(GeneticSettings(**options), 0)


def test_data_past_the_limits_is_refused(spark):
    wide = blocks_of(spark, whole=WHOLE.with_columns({"features": np.tile(ROWS, 200)}))
    with pytest.raises(FeatBoostError, match="4,000 columns in 10 folds"):
        GeneticSelector().fit_blocks(wide)
    with pytest.raises(FeatBoostError, match="max_data_mb=1"):
        GeneticSelector(estimator="sklearn.svm.SVC", maxDataMb=1).fit_blocks(wide)
