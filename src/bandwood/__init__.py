"""A recommender that learns online from orders, views and clicks."""

from importlib import import_module
from typing import TYPE_CHECKING

from bandwood.errors import BandwoodError, ItemNotShown, ServiceUnavailable, UnknownDecision, UnknownItem

if TYPE_CHECKING:
    from bandwood import policies
    from bandwood.catalog import ItemColumns
    from bandwood.client import Client
    from bandwood.evaluation import evaluate
    from bandwood.evaluation.backtest.run import backtest
    from bandwood.recommender import Recommender
    from bandwood.results import Decision, Explanation, Recommendations

__all__ = [
    "BandwoodError",
    "Client",
    "Decision",
    "Explanation",
    "ItemColumns",
    "ItemNotShown",
    "Recommendations",
    "Recommender",
    "ServiceUnavailable",
    "UnknownDecision",
    "UnknownItem",
    "backtest",
    "evaluate",
    "policies",
]

# Imported on first use, so that `bandwood --help` does not wait for Numba.
_HOMES = {
    "Client": "client",
    "Decision": "results",
    "Explanation": "results",
    "ItemColumns": "catalog",
    "Recommendations": "results",
    "Recommender": "recommender",
    "backtest": "evaluation.backtest.run",
    "evaluate": "evaluation",
}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(import_module(f"bandwood.{_HOMES[name]}"), name)
    if name == "policies":
        return import_module("bandwood.policies")
    if name == "__version__":
        return import_module("importlib.metadata").version("bandwood")
    raise AttributeError(f"module 'bandwood' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
