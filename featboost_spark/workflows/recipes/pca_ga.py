"""Arpita, Kumar and Garg: TF-IDF, principal components, and a genetic search among them."""

from dataclasses import replace

from featboost_spark.kernels.estimator_fitness import Judge
from featboost_spark.recipe import Recipe
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.genetic import GeneticSelector
from featboost_spark.stages.pca import PrincipalComponents, PrincipalComponentsModel
from featboost_spark.stages.terms import TermVectorizer
from featboost_spark.stages.tokens import WordTokenizer
from featboost_spark.workflows.fitting import Fitting


def build(documents: Blocks, fitting: Fitting) -> Blocks:
    recipe = fitting.recipe
    if recipe.genetic.estimator is not None:
        Judge.of(recipe.genetic, fitting.seed)  # A mistyped name is refused before the long work.
    terms, pca = fit_components(documents, fitting)
    if documents.classes:
        selection = fitting.fit("genetic", genetic_selector(recipe), pca.apply(terms))
        # Later rows then pay only for the components that were kept.
        pca.step = pca.step.keep(selection.step.columns)
    return fitting.add(pca, terms).drop("terms")


def genetic_selector(recipe: Recipe) -> GeneticSelector:
    limits = filter(None, (recipe.max_features, recipe.genetic.max_features))
    return GeneticSelector(recipe.genetic, maxFeatures=min(limits, default=None))


def fit_components(documents: Blocks, fitting: Fitting) -> tuple[Blocks, PrincipalComponentsModel]:
    """The blocks with TF-IDF in `terms`, and the model that turns those into `features`."""
    recipe = fitting.recipe
    tokens = fitting.prepare("tokens", documents, WordTokenizer(recipe.tokens))
    vectorizer = fitting.fit("vocabulary", TermVectorizer(recipe.terms, outputCol="terms"), tokens)
    terms = fitting.keep("terms", fitting.add(vectorizer, tokens).drop("tokens"))

    stage = PrincipalComponents(recipe.pca, inputCol="terms", outputCol="features")
    if recipe.max_features and not documents.classes:
        stage.setParams(components=min(recipe.pca.components, recipe.max_features))
    pca = fitting.fit("pca", stage, terms)
    found = pca.findings
    fitting.findings["alpha"] = {"value": found["alpha"], "columns": found["columns"]}
    if found["decided_by"] == "cap":
        fitting.progress.note(
            f"The cap of {found['components']:,} components decided their number: they hold "
            f"{found['variance_share']:.0%} of the variance, not {recipe.pca.variance:.0%}."
        )
    # Rows of about unit length suit the SVM's and the fitness's penalties, scaled terms or not.
    pca.step = replace(pca.step.times(found["total_variance"] ** -0.5), keeps_empty=True)
    return terms, pca
