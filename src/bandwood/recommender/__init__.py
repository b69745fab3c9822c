"""Ids and dicts in, ids out: the core that the library, the command and the service share."""

from bandwood.recommender.recommender import Recommender
from bandwood.results import Choice, Decision, Explanation, Recommendations

__all__ = ["Choice", "Decision", "Explanation", "Recommendations", "Recommender"]
