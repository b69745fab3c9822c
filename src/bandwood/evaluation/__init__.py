"""How well a policy would have done, from a log of showings or from a shop's own events."""

from bandwood.evaluation.backtest.results import Backtest
from bandwood.evaluation.results import Comparison, Estimate, Evaluation
from bandwood.evaluation.run import evaluate

__all__ = ["Backtest", "Comparison", "Estimate", "Evaluation", "evaluate"]
