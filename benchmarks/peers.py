"""One contender's whole job, in a process of its own: peers.py NAME TRAIN [TEST]

Prints its width, accuracy and macro-F1 as JSON. Without TEST, a fifth of the rows is held out.
"""

import json
import re
import sys
import tempfile
import time
from collections import Counter

TIMES = {}
TOKEN = re.compile(r"\w+|[^\w\s]")


def frames(train, test):
    import pandas as pd

    rows = pd.read_parquet(train, columns=["text", "label"])
    if test:
        return rows, pd.read_parquet(test, columns=["text", "label"])
    return rows[rows.index % 5 > 0], rows[rows.index % 5 == 0]


def fit_plain(rows):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    return make_pipeline(TfidfVectorizer(), LinearSVC()).fit(rows.text, rows.label)


def fit_tuned(rows, costs=(0.3, 1, 3), weights=(None, "balanced")):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.metrics import f1_score
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    unspaced = rows.text.str.count(r"\s").sum() < 0.05 * rows.text.str.len().sum()
    analyzer = "char" if unspaced else "word"
    terms = TfidfVectorizer(analyzer=analyzer, ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    matrix, labels = terms.fit_transform(rows.text), rows.label.to_numpy()
    cut = len(labels) * 4 // 5

    def validated(model):
        predicted = model.fit(matrix[:cut], labels[:cut]).predict(matrix[cut:])
        return f1_score(labels[cut:], predicted, average="macro")

    models = [LinearSVC(C=cost, class_weight=weight) for cost in costs for weight in weights]
    best = max(models, key=validated) if len(models) > 1 else models[0]
    return make_pipeline(terms, best.fit(matrix, labels))


def scikit_learn(fit, train, test):
    rows, held = frames(train, test)
    model = fit(rows)
    return model[-1].n_features_in_, Counter(zip(held.label, model.predict(held.text), strict=True))


def tokens(text):
    return " ".join(TOKEN.findall(text.lower()))


def fit_fast_text(rows):
    """The model, whose labels are numbers, and their names."""
    import fasttext

    names = sorted(set(rows.label))
    with tempfile.NamedTemporaryFile("w") as file:
        for text, label in zip(rows.text, rows.label, strict=True):
            print(f"__label__{names.index(label)} {tokens(text)}", file=file)
        file.flush()
        model = fasttext.train_supervised(
            file.name, lr=0.8, epoch=40, wordNgrams=2, dim=50, thread=2, verbose=0
        )
    return model, names


def fast_text_labels(model, names, texts):
    found, _ = model.predict([tokens(text) for text in texts])
    return [names[int(best[0].removeprefix("__label__"))] for best in found]


def fast_text(train, test):
    rows, held = frames(train, test)
    predicted = fast_text_labels(*fit_fast_text(rows), held.text)
    return 50, Counter(zip(held.label, predicted, strict=True))


def ordinary_session():
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[2]").config("spark.driver.memory", "8g")
    builder = builder.config("spark.ui.enabled", "false").config("spark.driver.host", "127.0.0.1")
    return (
        builder.config("spark.sql.shuffle.partitions", "2")
        .config("spark.log.level", "ERROR")
        .getOrCreate()
    )


def on_spark(fit, train, test):
    spark = ordinary_session()
    rows = spark.read.parquet(train)
    rows, held = (rows, spark.read.parquet(test)) if test else rows.randomSplit([4.0, 1.0], 0)
    width, predicted = fit(rows, held)
    return width, Counter(map(tuple, predicted.select("label", "predicted").collect()))


def fit_mllib(rows, held):
    from pyspark.ml import Pipeline, classification, feature

    # A small file is one partition, which would leave the second core idle.
    rows = (rows.repartition(2) if rows.rdd.getNumPartitions() < 2 else rows).cache()
    stages = [
        feature.StringIndexer(inputCol="label", outputCol="class"),
        feature.RegexTokenizer(inputCol="text", outputCol="words", pattern=r"\W+"),
        feature.CountVectorizer(inputCol="words", outputCol="counts", minDF=2),
        feature.IDF(inputCol="counts", outputCol="weights"),
        feature.Normalizer(inputCol="weights", outputCol="features"),
        classification.LogisticRegression(labelCol="class", regParam=1e-5, standardization=False),
    ]
    model = Pipeline(stages=stages).fit(rows)
    named = feature.IndexToString(
        inputCol="prediction", outputCol="predicted", labels=model.stages[0].labels
    )
    predicted = model.transform(held.withColumnRenamed("label", "truth"))
    return model.stages[-1].numFeatures, named.transform(predicted).withColumnRenamed(
        "truth", "label"
    )


def fit_featboost(rows, held):
    from featboost_spark import FeatBoost

    start = time.perf_counter()
    model = FeatBoost(featuresCol="", predictionCol="predicted").fit(rows)
    TIMES["fit_seconds"] = time.perf_counter() - start
    return len(model.featureNames), model.transform(held)


def scores(pairs):
    true, predicted = Counter(), Counter()
    for (label, prediction), rows in pairs.items():
        true[label] += rows
        predicted[prediction] += rows
    labels = true | predicted
    f1 = [2 * pairs[label, label] / (true[label] + predicted[label]) for label in labels]
    accuracy = sum(pairs[label, label] for label in labels) / pairs.total()
    return {"accuracy": accuracy, "macro_f1": sum(f1) / len(f1)}


CONTENDERS = {
    "plain": lambda *paths: scikit_learn(fit_plain, *paths),
    "tuned": lambda *paths: scikit_learn(fit_tuned, *paths),
    "fasttext": fast_text,
    "mllib": lambda *paths: on_spark(fit_mllib, *paths),
    "python": lambda *paths: on_spark(fit_featboost, *paths),
}

if __name__ == "__main__":
    name, train, test = [*sys.argv[1:], None][:3]
    width, pairs = CONTENDERS[name](train, test)
    print(json.dumps({"features": int(width), **scores(pairs), **TIMES}))
