"""The genetic search beside rankings, on correlated columns: term_selection.py CORPUS_FOLDER

The columns are the most frequent words and bigrams. Each choice of them gets a linear SVM, whose
test accuracy is printed with the search's own cross-validated error.
"""

import argparse
import time

import numpy as np
from peers import frames, ordinary_session
from pyspark.ml.linalg import Vectors
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import f_classif
from sklearn.svm import LinearSVC

from featboost_spark import GeneticSelector

SEARCHES = {
    "Best ranking (one generation)": {"generations": 1},
    "Search, until it stalls": {},
    "Search, 40 generations": {"generations": 40, "patience": 40},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--terms", type=int, default=2000)
    parser.add_argument("--keep", type=int, default=200)
    arguments = parser.parse_args()
    rows, held = frames(f"{arguments.corpus}/train.parquet", f"{arguments.corpus}/test.parquet")
    terms = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_features=arguments.terms)
    train, test = terms.fit_transform(rows.text).sorted_indices(), terms.transform(held.text)
    vectors = [Vectors.sparse(train.shape[1], row.indices, row.data) for row in train]
    labels = np.unique(rows.label, return_inverse=True)[1].tolist()
    pairs = list(zip(vectors, labels, strict=True))
    frame = ordinary_session().createDataFrame(pairs, ["features", "label"]).cache()

    def show(name, columns, more=""):
        svm = LinearSVC(random_state=0).fit(train[:, columns], rows.label)
        accuracy = 100 * svm.score(test[:, columns], held.label)
        print(f"{name:32}{len(columns):6,} terms{accuracy:8.2f}{more}", flush=True)

    show("All", np.arange(train.shape[1]))
    show("Each term's own merit (F)", np.argsort(-f_classif(train, labels)[0])[: arguments.keep])
    for name, options in SEARCHES.items():
        start = time.perf_counter()
        model = GeneticSelector(maxFeatures=arguments.keep, **options).fit(frame)
        seconds, found = time.perf_counter() - start, model.findings
        more = f"  error {found['error']:.5f}, {len(found['history'])} generations, {seconds:.0f} s"
        show(name, model.selectedFeatures, more)


if __name__ == "__main__":
    main()
