"""A self-hosted recommender that learns from everything your users do."""

from importlib import import_module
from typing import TYPE_CHECKING

from alsolike.errors import AlsolikeError, ConfigError, DataError, ModelError, QueryError

if TYPE_CHECKING:
    from alsolike.evaluation.evaluating import evaluate
    from alsolike.evaluation.results import Evaluation
    from alsolike.model.model import Model, load
    from alsolike.model.results import Recommendation, Recommendations
    from alsolike.model.training import train

__version__ = "0.1.0"
__all__ = [
    "AlsolikeError",
    "ConfigError",
    "DataError",
    "Evaluation",
    "Model",
    "ModelError",
    "QueryError",
    "Recommendation",
    "Recommendations",
    "evaluate",
    "load",
    "train",
]

# These load numba, which takes a third of a second, so they are imported on first use.
_LAZY = {
    "Evaluation": "evaluation.results",
    "evaluate": "evaluation.evaluating",
    "Model": "model.model",
    "load": "model.model",
    "Recommendation": "model.results",
    "Recommendations": "model.results",
    "train": "model.training",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'alsolike' has no attribute {name!r}")
    return getattr(import_module(f"alsolike.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
