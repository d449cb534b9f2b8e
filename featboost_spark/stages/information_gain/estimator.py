"""The first paper's baseline: the features with the most information gain."""

from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from featboost_spark.core.block import LABEL, TEST, TRAIN, UNIT
from featboost_spark.core.keep_columns import KeepColumns
from featboost_spark.core.step import Link
from featboost_spark.core.vectors import class_presence
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.params import Configured
from featboost_spark.engine.stage import Stage, StageModel
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.classifiers.estimator import classifier_for
from featboost_spark.stages.classifiers.settings import TrainingSettings
from featboost_spark.stages.information_gain.gain import information_gain
from featboost_spark.stages.information_gain.settings import InformationGainSettings
from featboost_spark.validation.folds import Folds
from featboost_spark.validation.scoring import score_fold

SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
_ROWS = "features"


class _InformationGainParams(Configured):
    settings_class = InformationGainSettings
    reads: ClassVar = {"inputCol": "features"}
    learns_from: ClassVar = {"labelCol": "label"}
    writes: ClassVar = {"outputCol": "selected"}


class InformationGainSelectorModel(_InformationGainParams, StageModel):
    """Keeps the columns with the most information gain, best first."""

    step: KeepColumns


class InformationGainSelector(_InformationGainParams, Stage):
    """Keeps the columns whose presence tells most about the class, best first."""

    model_class = InformationGainSelectorModel

    def learn(self, data: Blocks) -> StageModel:
        rows, label = self.column("inputCol"), self.column("labelCol")
        if not data.counts.rows[TRAIN]:
            raise FeatBoostError("Information gain needs labelled rows.")
        named = data.of(TRAIN).add(lambda b: {_ROWS: b[rows], LABEL: b[label]}, [_ROWS, LABEL])
        data = named.select(_ROWS, LABEL, UNIT).cache()
        try:
            gains = _gains(data)
            trials = [] if self.settings.size else self._try_sizes(data)
        finally:
            data.release()
        # Of equal scores the first, which is the smallest. With no validation rows, all columns.
        best = max(trials, key=lambda trial: trial["macro_f1"], default={"size": len(gains)})
        step = _keep_best(gains, self.settings.size or best["size"])
        findings = {"columns": len(gains), "kept": len(step.columns), "trials": trials}
        return self.model_class.of(self, step, findings)

    def _try_sizes(self, data: Blocks) -> list[dict[str, Any]]:
        training = self.settings.model_dump(include=set(TrainingSettings.model_fields))
        svm = classifier_for("svm", TrainingSettings(**training)).setParams(seed=self.random_seed)
        trials = []
        for split in Folds(1, "gain", self.settings.validation_share).splits(data):
            gains = _gains(split.of(TRAIN))
            for size in sorted({max(round(share * len(gains)), 1) for share in SHARES}):
                kept = split.apply(Link(_keep_best(gains, size), (_ROWS,), (_ROWS,)))
                scores = score_fold(svm.fit_blocks(kept).apply(kept.of(TEST)))
                trials.append({"size": size, "macro_f1": scores["macro_f1"]})
        return trials


def _gains(data: Blocks) -> np.ndarray:
    classes = len(data.target)
    presence = data.reduce(lambda block: class_presence(block[_ROWS], block[LABEL], classes))
    return information_gain(presence, data.counts.class_counts)


def _keep_best(gains: np.ndarray, size: int) -> KeepColumns:
    best = np.argsort(-gains, kind="stable")[:size]
    return KeepColumns(best, len(gains), pa.table({"information_gain": gains[best]}))
