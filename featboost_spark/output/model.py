"""Where a run's model lies, and reading it."""

from featboost_spark.output.directory import require_committed
from featboost_spark.output.steps import MANIFEST, damaged, load_value
from featboost_spark.storage import Location
from featboost_spark.text.pipeline import TextPipeline

MODEL = "model"


def find_model(folder: Location) -> Location:
    """The model of a run's output; or the folder itself, if it is a model that was moved."""
    for candidate in (folder, folder / "data"):  # The second is a saved FeatBoostModel's.
        if (candidate / MANIFEST).exists():
            return candidate
    require_committed(folder)
    return folder / MODEL


def load_pipeline(folder: Location) -> TextPipeline:
    pipeline = load_value(folder)
    if not isinstance(pipeline, TextPipeline):
        raise damaged(folder.path, "it holds a single stage, not a run")
    return pipeline


def pool_folder(folder: Location, link: int) -> Location:
    return folder / f"link-{link}"
