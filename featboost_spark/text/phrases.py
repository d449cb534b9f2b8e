"""Texts to entities: noun phrases in lower case, without determiners, pronouns and numbers."""

from functools import cache

import numpy as np
import pyarrow as pa

from featboost_spark.core.compiled import without_allocation
from featboost_spark.text.characters import (
    CLASS_BITS,
    read_character,
    read_utf8,
    string_buffers,
    write_character,
)
from featboost_spark.text.chunker import INSIDE, OUTSIDE, chunk_tokens, word_properties
from featboost_spark.text.forms import (
    ANY_LETTER,
    DIGIT,
    LOWER,
    NOT_LATIN,
    UNSPACED,
    Forms,
    word_forms,
)
from featboost_spark.text.interning import Interner, intern, new_interner, pool_end, string_lists
from featboost_spark.text.phrase_model import PhraseModel, shipped_weights
from featboost_spark.text.sentences import split_sentences
from featboost_spark.text.tagger import guess_tags, tag_tokens

__all__ = ["PhraseModel", "extract_phrases", "shipped_weights"]

MOST_WORDS = 4
# A text is read as English if the lexicon knows words that hold this share of its Latin letters.
_ENGLISH_SHARE = 0.4

_DROPPED_TAGS = {"DT", "PDT", "WDT", "PRP", "PRP$", "WP", "WP$", "EX", "POS", "CC", "CD"}
# The Treebank tags these as nouns, always or inside names.
_DROPPED_WORDS = (
    "the a an i 's n't none anybody anyone anything everybody everyone everything "
    "nobody nothing somebody someone something"
)

# What a word can be in an entity.
_NOTHING = 0
_BY_TAG = 1
_CODE = 2  # Letters with digits, such as CS101: tagged as a number, but not a bare one.
_FUNCTION_WORD = 3
_FOREIGN = 4
_CHARACTER = 5


def extract_phrases(texts: pa.StringArray, model: PhraseModel) -> pa.ListArray:
    """Each text's entities in order, with repeats, as list<dictionary<int32, string>>."""
    words, numbers, text_offsets = split_sentences(texts)
    forms = word_forms(words)
    guesses = guess_tags(forms, model.lexicon)
    tags = tag_tokens(numbers, guesses, model.rules)
    chunks = chunk_tokens(numbers, tags, word_properties(forms, guesses), model.weights)

    roles = _word_roles(forms)
    latin_lengths = forms.lengths * ((roles == _BY_TAG) | (roles == _FUNCTION_WORD))
    evidence = latin_lengths * (guesses.known - _ENGLISH_SHARE)
    dropped_tags = np.array([tag in _DROPPED_TAGS for tag in model.tags])
    spans = np.empty((len(numbers), 2), np.int32)
    offsets = np.zeros(len(text_offsets), np.int32)
    _find_entities(
        numbers, text_offsets, tags, chunks, roles, evidence, dropped_tags, spans, offsets
    )

    count = offsets[-1]
    # A character can stand in two pairs, and lower case is up to half as long again.
    interner = new_interner(3 * len(string_buffers(texts)[0]) + len(numbers), int(count))
    entities = np.empty(count, np.int32)
    _spell(*read_utf8(words, lowercase=True), numbers, roles, spans, interner, entities)
    return string_lists(interner, entities, offsets)


@cache
def _dropped_keys() -> np.ndarray:
    return word_forms(pa.array(_DROPPED_WORDS.split())).keys[:, LOWER]


def _word_roles(forms: Forms) -> np.ndarray:
    roles = np.full(len(forms.shapes), _BY_TAG, np.uint8)
    roles[forms.shapes & DIGIT > 0] = _CODE
    roles[np.isin(forms.keys[:, LOWER], _dropped_keys())] = _FUNCTION_WORD
    roles[forms.shapes & NOT_LATIN > 0] = _FOREIGN
    roles[forms.shapes & UNSPACED > 0] = _CHARACTER
    roles[forms.shapes & ANY_LETTER == 0] = _NOTHING
    return roles


@without_allocation
def _find_entities(
    numbers: np.ndarray,
    text_offsets: np.ndarray,
    tags: np.ndarray,
    chunks: np.ndarray,
    roles: np.ndarray,
    evidence: np.ndarray,
    dropped_tags: np.ndarray,
    spans: np.ndarray,
    offsets: np.ndarray,
) -> None:
    count = 0
    for text in range(len(text_offsets) - 1):
        english = 0.0
        for at in range(text_offsets[text], text_offsets[text + 1]):
            english += evidence[numbers[at]]
        run = 0
        for at in range(text_offsets[text], text_offsets[text + 1]):
            role = roles[numbers[at]]
            kept = english >= 0 and chunks[at] != OUTSIDE
            kept &= role == _CODE or (role == _BY_TAG and not dropped_tags[tags[at]])
            if not kept or chunks[at] != INSIDE:
                while run:
                    # The head comes last, so the last piece of a long run is the full one.
                    length = (run - 1) % MOST_WORDS + 1
                    spans[count, 0], spans[count, 1] = at - run, length
                    count, run = count + 1, run - length
            run += kept
            length = 0
            if role == _CHARACTER:
                if roles[numbers[at + 1]] == _CHARACTER:
                    length = 2
                elif roles[numbers[at - 1]] != _CHARACTER:
                    length = 1
            elif role == _FOREIGN or (english < 0 and role != _NOTHING):
                length = 1
            if length:
                spans[count, 0], spans[count, 1] = at, length
                count += 1
        offsets[text + 1] = count


@without_allocation
def _spell(
    data: np.ndarray,
    word_offsets: np.ndarray,
    table: np.ndarray,
    numbers: np.ndarray,
    roles: np.ndarray,
    spans: np.ndarray,
    interner: Interner,
    entities: np.ndarray,
) -> None:
    pool = interner.pool
    for entity in range(len(entities)):
        first, end = spans[entity, 0], pool_end(interner)
        for token in range(first, first + spans[entity, 1]):
            word = numbers[token]
            if token > first and roles[word] != _CHARACTER:
                pool[end] = ord(" ")
                end += 1
            at = np.int64(word_offsets[word])
            while at < word_offsets[word + 1]:
                code, at = read_character(data, at)
                end = write_character(pool, end, table[np.uint64(code)] >> CLASS_BITS)
        entities[entity] = intern(interner, end)
