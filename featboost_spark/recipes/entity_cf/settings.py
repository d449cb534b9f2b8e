"""Settings of the first paper's recipe."""

from featboost_spark.recipes.settings import Recipe
from featboost_spark.stages.candidates.settings import FillingSettings
from featboost_spark.stages.terms.settings import EntitySettings
from featboost_spark.stages.tokens.settings import PhraseSettings


class EntityCfRecipe(Recipe):
    """Noun phrases, counted and then filled in from each document's candidates."""

    choose_threshold: bool = False
    """Choose `candidates.threshold` by cross-validation on the training rows."""

    phrases: PhraseSettings = PhraseSettings()
    entities: EntitySettings = EntitySettings()
    candidates: FillingSettings = FillingSettings()
