"""cleanlab's ranking of labels, from plain TF-IDF and five folds of logistic regression.

python benchmarks/audit_peer.py INPUT.parquet --out OUTPUT.parquet
"""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from cleanlab.rank import get_label_quality_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

_, source, _, out = sys.argv
rows = pq.read_table(source)
labels = np.unique(rows["label"].to_numpy(), return_inverse=True)[1]
features = TfidfVectorizer().fit_transform(rows["text"].to_pylist())
probabilities = cross_val_predict(
    LogisticRegression(), features, labels, cv=5, method="predict_proba", n_jobs=-1
)
rankings = {
    f"id, {method}": rows["id"].take(
        np.argsort(get_label_quality_scores(labels, probabilities, method=method))
    )
    for method in ("self_confidence", "normalized_margin")
}
pq.write_table(pa.table(rankings), out)
