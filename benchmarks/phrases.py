"""Raw text to phrases on one core, beside NLTK, and the accuracy of the tagger and the chunker.

python benchmarks/phrases.py TEXTS.parquet --conll-train train.txt --test test.txt --test dev.conllu
"""

import argparse
import random
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq
from nltk import RegexpParser, word_tokenize
from nltk.tag import PerceptronTagger

from featboost_spark.text.phrase_model import PhraseModel, shipped_weights
from featboost_spark.text.phrase_training import evaluate
from featboost_spark.text.phrases import extract_phrases
from featboost_spark.text.treebanks import read_sentences

GRAMMAR = r"NP: {<DT|PRP\$>?<JJ.*|CD>*<NN.*>+}"


def nltk_pipeline(conll_train: Path) -> Callable[[str], list[str]]:
    random.seed(0)
    tagger, parser = PerceptronTagger(load=False), RegexpParser(GRAMMAR)
    sentences = read_sentences([conll_train])
    tagger.train([[(token.word, token.tag) for token in sentence] for sentence in sentences])

    def phrases(text: str) -> list[str]:
        tagged = tagger.tag(word_tokenize(text, preserve_line=True))
        trees = parser.parse(tagged).subtrees(lambda tree: tree.label() == "NP") if tagged else []
        return [" ".join(word for word, _ in tree.leaves()).lower() for tree in trees]

    return phrases


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="a Parquet file with a text column")
    parser.add_argument("--conll-train", type=Path, required=True, help="trains NLTK's tagger")
    parser.add_argument("--test", type=Path, action="append", default=[], help="annotated file")
    parser.add_argument("--documents", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3, help="the best of them is reported")
    arguments = parser.parse_args()

    model = PhraseModel.from_bytes(shipped_weights())
    for path in arguments.test:
        scores = evaluate(model, [path])
        print(f"{path}:", ", ".join(f"{name} {100 * value:.2f}" for name, value in scores.items()))

    column = pq.read_table(arguments.texts, columns=["text"])["text"]
    texts = column.drop_null()[: arguments.documents].combine_chunks()
    strings = texts.to_pylist()
    # Both rates count NLTK's tokens, so their ratio is that of the times.
    tokens = sum(len(word_tokenize(text, preserve_line=True)) for text in strings)
    peer = nltk_pipeline(arguments.conll_train)
    extract_phrases(texts[:1], model)
    peer(strings[0])
    ours, theirs = [], []
    for _ in range(arguments.repeats):
        ours.append(cpu_seconds(lambda: extract_phrases(texts, model)))
        theirs.append(cpu_seconds(lambda: [peer(text) for text in strings]))
    print(f"{len(strings):,} documents, {tokens:,} tokens")
    print(f"NLTK       {tokens / min(theirs):12,.0f} tokens/s")
    print(f"FeatBoost  {tokens / min(ours):12,.0f} tokens/s, {min(theirs) / min(ours):.0f} times")


if __name__ == "__main__":
    main()
