"""Training and evaluation of the tagger and the chunker."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from featboost_spark.errors import FeatBoostError
from featboost_spark.text import chunker
from featboost_spark.text.forms import Forms, word_forms
from featboost_spark.text.phrase_model import PhraseModel
from featboost_spark.text.sentences import GAP
from featboost_spark.text.tagger import Guesses, guess_tags, tag_tokens
from featboost_spark.text.treebanks import Annotated, Sentence, as_stream, read_sentences

_MOST_TAGS = 255
_FOLDS = 10
_FOLD_RUN = 100  # Neighbouring sentences share rare words, so they stay in one fold.
_COST = 0.03
_LEAST_FEATURE_COUNT = 3


def train_phrase_model(paths: Sequence[Path], seed: int = 0) -> PhraseModel:
    """Train the tagger on all the files, and the chunker on those with chunk tags."""
    from featboost_spark.text.tagger_training import count_lexicon, encode_rules, learn_rules

    sentences = read_sentences(paths)
    tags = _tag_names(sentences)
    stream = as_stream(sentences, tags)
    if len(np.unique(stream.chunks[stream.has_chunks])) < len(chunker.PAIRS):
        raise FeatBoostError(
            "The chunker needs examples of B-NP, I-NP and words outside noun phrases. "
            "Add a CoNLL-2000 file that has them; CoNLL-U files train only the tagger."
        )
    forms, noun = word_forms(stream.words), tags.index("NN")

    # Each fold is guessed from the other folds' lexicon, so that the rules and the SVMs meet
    # unknown words as often as they will in new text.
    folds = _folds(stream, len(sentences))
    lexicons = [
        count_lexicon(forms, stream.numbers[rest], stream.target_tags[rest], noun)
        for rest in (folds != fold for fold in range(_FOLDS))
    ]
    by_fold = [guess_tags(forms, lexicon) for lexicon in lexicons]
    guesses = Guesses(*map(np.concatenate, zip(*by_fold, strict=True)))
    fold_forms = Forms(*(np.concatenate([part] * _FOLDS) for part in forms))
    numbers = np.where(stream.numbers, stream.numbers + folds * len(stream.words), 0)
    numbers = numbers.astype(np.int32)

    rules = encode_rules(learn_rules(guesses.properties[numbers], stream.target_tags))
    own_tags = tag_tokens(numbers, guesses, rules)
    properties = chunker.word_properties(fold_forms, guesses)
    weights = _train_chunker(stream._replace(numbers=numbers), own_tags, properties, seed)
    lexicon = count_lexicon(forms, stream.numbers, stream.target_tags, noun)
    return PhraseModel(tags, lexicon, rules, weights)


def _tag_names(sentences: Sequence[Sentence]) -> tuple[str, ...]:
    names = {token.tag for sentence in sentences for token in sentence}
    if "NN" not in names or len(names) >= _MOST_TAGS:
        raise FeatBoostError(
            f"The files have {len(names)} part-of-speech tags, which are not the Penn Treebank's. "
            f"Use files with the tag NN and fewer than {_MOST_TAGS} tags."
        )
    return ("", *sorted(names | {"IN"}))


def _folds(stream: Annotated, sentence_count: int) -> np.ndarray:
    sentence_of_token = np.cumsum(stream.numbers == 0) // GAP
    return sentence_of_token // np.clip(sentence_count // _FOLDS, 1, _FOLD_RUN) % _FOLDS


def _train_chunker(
    stream: Annotated, own_tags: np.ndarray, properties: np.ndarray, seed: int
) -> np.ndarray:
    """Each token is an example twice: with the file's tags, and with the tagger's."""
    from scipy import sparse
    from sklearn.svm import LinearSVC

    chunked = stream.has_chunks[stream.numbers > 0]
    slots = np.concatenate(
        [
            chunker.training_slots(stream.numbers, tags, properties, stream.chunks)[chunked]
            for tags in (stream.given_tags, own_tags)
        ]
    )
    labels = np.tile(stream.chunks[stream.has_chunks], 2)
    row_starts = np.arange(0, slots.size + 1, chunker.FEATURE_COUNT, dtype=np.int32)
    examples = sparse.csr_matrix(
        (np.ones(slots.size), slots.ravel().astype(np.int32), row_starts),
        shape=(len(slots), chunker.SLOT_COUNT),
    )
    counts = np.bincount(slots.ravel(), minlength=chunker.SLOT_COUNT)
    used = np.flatnonzero(counts >= _LEAST_FEATURE_COUNT)
    examples = examples[:, used]
    examples.sum_duplicates()
    weights = np.zeros((chunker.SLOT_COUNT, len(chunker.PAIRS)), np.int8)
    for column, pair in enumerate(chunker.PAIRS):
        rows = np.isin(labels, pair)
        svm = LinearSVC(C=_COST, fit_intercept=False, dual=True, tol=0.01, random_state=seed)
        learned = svm.fit(examples[rows], labels[rows] == pair[0]).coef_[0]
        # Only a score's sign counts, so each SVM can have a scale of its own.
        weights[used, column] = np.rint(learned * 127 / max(np.abs(learned).max(), 1e-9))
    return weights


def evaluate(model: PhraseModel, paths: Sequence[Path]) -> dict[str, float]:
    """Scores from 0 to 1 over the files' own tokens.

    Always `pos_accuracy`; where files have chunk tags, also `np_f1_given_tags` and
    `np_f1_own_tags`, for which a noun phrase is right only if both its ends are.
    """
    stream = as_stream(read_sentences(paths), model.tags)
    forms = word_forms(stream.words)
    guesses = guess_tags(forms, model.lexicon)
    own_tags = tag_tokens(stream.numbers, guesses, model.rules)
    scores = {"pos_accuracy": float((own_tags == stream.target_tags)[stream.numbers > 0].mean())}
    if stream.has_chunks.any():
        properties, true = chunker.word_properties(forms, guesses), _spans(stream.chunks)
        for name, tags in (("given", stream.given_tags), ("own", own_tags)):
            chunks = chunker.chunk_tokens(stream.numbers, tags, properties, model.weights)
            found = _spans(chunks * stream.has_chunks)
            scores[f"np_f1_{name}_tags"] = 2 * len(found & true) / max(len(found) + len(true), 1)
    return scores


def _spans(chunks: np.ndarray) -> set[tuple[int, int]]:
    edges = np.flatnonzero(chunks != chunker.INSIDE)
    opening = np.flatnonzero(chunks[edges] == chunker.BEGIN)
    return set(zip(edges[opening].tolist(), edges[opening + 1].tolist(), strict=True))
