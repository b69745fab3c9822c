"""A four-row log, worked on paper.

Items a and b are knives, c and d are pans. The policy's chances are 1/2, 1/4, 1/8 and 1/8.

    item  click  logged chance  weight  cluster's weight        model  its error
    a     1      1/4            2       (3/4) / (2/4) = 3/2     0.5    0.5
    b     0      1/2            1/2     (3/4) / (2/2) = 3/4     0.4    -0.4
    c     1      1/8            1       (1/4) / (2/8) = 1       0.2    0.8
    a     0      1/2            1       (3/4) / (2/2) = 3/4     0.5    -0.5

With 0.2 for d, the model expects the policy to earn 0.25 + 0.1 + 0.025 + 0.025 = 0.4.
"""

import numpy as np
import pytest

from bandwood.catalog import Catalog
from bandwood.catalog.allowed import allow
from bandwood.evaluation.choices import read_choices
from bandwood.evaluation.estimators import self_normalised
from bandwood.evaluation.scoring import LoggedRows, estimate
from tests.evaluation.planted import same_menu


@pytest.fixture(scope="module")
def averages():
    items = [{"id": name, "category": "knives" if name in "ab" else "pans"} for name in "abcd"]
    catalog = Catalog.build(items, branching=8, seed=0)
    tree, logged = catalog.tree, np.array([catalog.leaf[name] for name in "abca"], np.int32)
    layers = np.array([np.zeros(len(tree.kind)), tree.parent.clip(0), np.arange(len(tree.kind))], np.int32)
    menu = same_menu([catalog.leaf[name] for name in "abcd"], [4, 2, 1, 1], rows=4)
    choices = read_choices(tree, layers, allow(tree), menu, logged, np.zeros((4, 1)))
    rows = LoggedRows(
        np.zeros((4, 0)), logged, np.array([1.0, 0, 1, 0]), np.array([1 / 4, 1 / 2, 1 / 8, 1 / 2])
    )
    model = {"of_logged": np.array([0.5, 0.4, 0.2, 0.5]), "of_policy": np.full(4, 0.4)}
    by_item, by_layer = estimate(rows, choices, np.ones((4, 3)), **model)
    return by_item | {"tree": by_layer[1]}


@pytest.mark.parametrize(
    ("estimator", "value"),
    [
        ("replay", (1 / 2 + 1 / 8) / (1 / 2 + 1 / 4 + 1 / 8 + 1 / 2)),
        ("ips", (2 + 1) / 4),
        ("snips", (2 + 1) / 4.5),
        ("dm", 0.4),
        ("dr", 0.4 + (1 - 0.2 + 0.8 - 0.5) / 4),
        ("tree", 0.4 + (0.75 - 0.3 + 0.8 - 0.375) / 4),
    ],
)
def test_each_estimator_matches_the_paper(averages, estimator, value):
    assert averages[estimator].value == pytest.approx(value)


def test_effective_rows_match_the_paper(averages):
    assert averages["ips"].effective_rows == pytest.approx(4.5**2 / 6.25)
    assert averages["tree"].effective_rows == pytest.approx(4**2 / 4.375)


def test_support_is_the_share_of_choices_that_the_logger_makes_too():
    # The logger shows a or b at even odds; the policy gives them 30% and 10%, and the rest to other items.
    assert self_normalised(np.zeros(2), np.array([0.6, 0.2])).support == pytest.approx(0.4)
