"""Where a run's model lies, and reading it."""

from featboost_spark.core.format import MANIFEST, damaged, load_value
from featboost_spark.core.model import Model
from featboost_spark.io.location import Location
from featboost_spark.io.results.directory import require_committed

MODEL = "model"


def find_model(folder: Location) -> Location:
    """The model of a run's output; or the folder itself, if it is a model that was moved."""
    for candidate in (folder, folder / "data"):  # The second is a saved FeatBoostModel's.
        if (candidate / MANIFEST).exists():
            return candidate
    require_committed(folder)
    return folder / MODEL


def load_model(folder: Location) -> Model:
    """The model in `folder`, without its pools. The classes of its steps must be imported."""
    model = load_value(folder)
    if not isinstance(model, Model):
        raise damaged(folder.path, "it holds a single stage, not a run")
    return model


def pool_folder(folder: Location, link: int) -> Location:
    """Where the model in `folder` keeps the pool of its link with this number."""
    return folder / f"link-{link}"
