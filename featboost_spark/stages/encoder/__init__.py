"""Texts to the vectors of a pretrained sentence encoder, on ONNX Runtime."""

from featboost_spark.stages import estimators_of

__getattr__ = estimators_of(__name__)
