"""The tagger's lexicon, by counting, and its rules, by NLTK's Brill trainer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from nltk.tag import BrillTaggerTrainer, TaggerI
from nltk.tbl import Feature, Template

from featboost_spark.text.forms import EXACT, KEY_COUNT, LOWER, Forms
from featboost_spark.text.sentences import GAP
from featboost_spark.text.tagger import AMBIGUITY, CONDITIONS, SHAPE, TAG, WORD, Lexicon, Rules

_RARE = 3  # Words seen no more often than this show what unknown words are like.
_LEAST_ENDING_WORDS = 4
_LEAST_SECOND_SHARE = 0.02
_MOST_RULES = 1500
_LEAST_RULE_GAIN = 4


class _Property(Feature):
    """An NLTK token is (a row of `Guesses.properties`, the current tag)."""

    column = TAG

    @classmethod
    def extract_property(cls, tokens: Sequence[Any], index: int) -> int:
        return tokens[index][0][cls.column]


class _Tag(_Property):
    @staticmethod
    def extract_property(tokens: Sequence[Any], index: int) -> int:
        return tokens[index][1]


class _Word(_Property):
    column = WORD


class _Ambiguity(_Property):
    column = AMBIGUITY


class _Shape(_Property):
    column = SHAPE


class _FirstGuess(TaggerI):
    def tag(self, tokens: Sequence[Any]) -> list[tuple[Any, int]]:
        return [(token, token[TAG]) for token in tokens]


def _templates() -> list[Template]:
    contexts = [
        [_Tag([-1])],
        [_Tag([1])],
        [_Tag([-2, -1])],
        [_Tag([1, 2])],
        [_Tag([-1]), _Tag([1])],
        [_Tag([-2]), _Tag([-1])],
        [_Tag([1]), _Tag([2])],
        [_Word([-1])],
        [_Word([1])],
        [_Word([-2, -1])],
    ]
    features = [[own([0]), *context] for own in (_Ambiguity, _Word) for context in contexts]
    features += [
        [_Shape([0]), _Tag([-1])],
        [_Shape([0]), _Tag([1])],
        [_Shape([0]), _Tag([-1]), _Tag([1])],
        [_Ambiguity([0]), _Shape([0])],
        [_Ambiguity([0]), _Shape([0]), _Tag([-1])],
        [_Word([-1])],
        [_Word([1])],
        [_Word([-1]), _Tag([1])],
        [_Word([-1]), _Tag([-2])],
    ]
    return [Template(*parts) for parts in features]


def count_lexicon(forms: Forms, numbers: np.ndarray, tags: np.ndarray, noun: int) -> Lexicon:
    """The likeliest tags of each word, and of each ending among the rare words."""
    counts = np.zeros((len(forms.shapes), max(tags.max(), noun) + 1))
    np.add.at(counts, (numbers, tags), 1)
    counts[0, 0] += 1  # The gap's entry must exist.
    totals = counts.sum(axis=1)
    keys, choices = [], []
    for column in range(KEY_COUNT):
        whole_word = column in (EXACT, LOWER)
        used = (totals > 0) & (whole_word | ((totals <= _RARE) & (forms.lengths > 0)))
        distinct, groups = np.unique(forms.keys[used, column], return_inverse=True)
        votes = np.zeros((len(distinct), counts.shape[1]))
        np.add.at(votes, groups, counts[used] if whole_word else counts[used] / totals[used, None])
        best = np.argsort(-votes, axis=1, kind="stable")[:, :2]
        second_votes = votes[np.arange(len(votes)), best[:, 1]]
        best[second_votes < _LEAST_SECOND_SHARE * votes.sum(axis=1), 1] = 0
        supported = whole_word | (np.bincount(groups) >= _LEAST_ENDING_WORDS)
        keys.append(distinct[supported])
        choices.append(best[supported])
    sorted_keys, order = np.unique(np.concatenate(keys), return_index=True)
    fallback = np.array([noun, 0], np.uint8)
    return Lexicon(sorted_keys, np.concatenate(choices)[order].astype(np.uint8), fallback)


def nltk_sentences(properties: np.ndarray, tags: np.ndarray) -> list[list[tuple[Any, int]]]:
    """A stream's sentences, each with a gap on either side, from a row of properties per token."""
    tokens = list(zip(map(tuple, properties.tolist()), tags.tolist(), strict=True))
    edges = np.flatnonzero(np.diff(tags > 0)).reshape(-1, 2) + 1
    return [tokens[start - GAP : stop + GAP] for start, stop in edges]


def learn_rules(properties: np.ndarray, tags: np.ndarray) -> Any:
    """NLTK's `BrillTagger` that best corrects the first guesses."""
    trainer = BrillTaggerTrainer(_FirstGuess(), _templates(), deterministic=True)
    return trainer.train(nltk_sentences(properties, tags), _MOST_RULES, _LEAST_RULE_GAIN)


def encode_rules(brill_tagger: Any) -> Rules:
    """NLTK's learned rules as the integer arrays that the tagger applies."""
    learned = brill_tagger.rules()
    # NLTK has no public view of a rule's conditions but this one.
    tests = [rule.encode_json_obj()["conditions"] for rule in learned]
    symbols = sorted({value for test in tests for feature, value in test if feature.column != TAG})
    numbers = {value: number for number, value in enumerate(symbols, 1)}
    conditions = np.empty((len(learned), CONDITIONS, 4), np.int32)
    for rule, test in enumerate(tests):
        for place in range(CONDITIONS):
            feature, value = test[min(place, len(test) - 1)]
            code = value if feature.column == TAG else numbers[value]
            conditions[rule, place] = feature.column, *np.take(feature.positions, [0, -1]), code
    changes = np.array([(rule.original_tag, rule.replacement_tag) for rule in learned], np.int32)
    return Rules(changes.reshape(-1, 2), conditions, np.array(symbols, np.uint64))
