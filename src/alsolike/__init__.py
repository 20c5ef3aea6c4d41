"""A self-hosted recommender that learns from everything your users do."""

from importlib import import_module
from typing import TYPE_CHECKING

from alsolike.errors import AlsolikeError, ConfigError, DataError, ModelError, QueryError

if TYPE_CHECKING:
    from alsolike.model.model import Model, load
    from alsolike.model.results import Recommendation, Recommendations
    from alsolike.model.training import train

__version__ = "0.1.0"
__all__ = [
    "AlsolikeError",
    "ConfigError",
    "DataError",
    "Model",
    "ModelError",
    "QueryError",
    "Recommendation",
    "Recommendations",
    "load",
    "train",
]

# These load numba, which takes a third of a second, so they are imported on first use.
_LAZY = {
    "Model": "model",
    "load": "model",
    "Recommendation": "results",
    "Recommendations": "results",
    "train": "training",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'alsolike' has no attribute {name!r}")
    return getattr(import_module(f"alsolike.model.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
