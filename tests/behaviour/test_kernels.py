"""The kernels of a request and the network's gradient, against slow and obvious twins."""

from collections import Counter

import numpy as np
import pytest
from scipy.special import softmax

from bandwood.behaviour import asking, features, network, workspace
from bandwood.behaviour.links import link_shares
from tests.behaviour.shop import DAY, START, Shop, order, views
from tests.behaviour.test_tables import links_of

GOODS = [{"id": f"i{n}", "brand": f"brand {n % 8}"} for n in range(40)]
GIVEN = ["i1", "i2"]
ORDERS = {9: ["i3", "i4"], 5: ["i3", "i1", "i5"], 2: ["i6", "i3"]}  # by days ago
PAST = ["i2", "i1", "i3", "i6", "i5", "i1", "i3", "i4", "i3"]
NOW = START + 10 * DAY


def scores(model, rows):
    layers, limits = model.parameters["average"], model.parameters["limits"]
    return network.forward(layers, np.log(rows).clip(*limits))[0]


def examine(shop, user, given, now=NOW):
    model = shop.behaviour
    question = workspace.Question(model._users.find(user), shop.catalog.find_all(given), float(now))
    return asking.examine(
        model._tables,
        model._goods,
        model._network.parameters,
        question,
        shop.catalog.find_all(list(shop.catalog.leaf)),
    )


@pytest.fixture(scope="module")
def asked():
    """A shop, and the features of each candidate for a user with `ORDERS` and `GIVEN`."""
    shop, rng = Shop(GOODS), np.random.default_rng(0)
    for n in range(150):
        shop.observe(views(f"u{n}", [f"i{item}" for item in rng.choice(40, 4, replace=False)], START + n))
    for days, items in ORDERS.items():
        shop.observe(order("ann", days, items, NOW - days * DAY))
    items, rows = examine(shop, "ann", GIVEN)
    return shop, dict(zip(shop.catalog.ids[items], rows.copy(), strict=True))


def test_evidence_from_links(asked):
    shop, rows = asked
    links, counts = links_of(shop), shop.behaviour._tables.items["count"]
    assert len(rows) == 38
    for item, row in rows.items():
        shares = np.array([links.get((source, item), [0, 0, 0]) for source in PAST])
        shares *= np.transpose(link_shares(counts[shop.catalog.find_all(PAST)]))[:, [0, 0, 1]]
        expected = np.r_[shares[:2].mean(axis=0), 0.3 * 0.7 ** np.arange(7) @ shares[2:]]
        np.testing.assert_allclose(row[:6], expected + features.FLOOR, rtol=1e-4)


def test_the_rough_score_is_the_weighted_evidence_and_orders_the_candidates(asked):
    shop, rows = asked
    weights = shop.behaviour._network.parameters["mixture"][1]
    rough = [
        (row[: workspace.EVIDENCE] - features.FLOOR) @ weights[int(item in PAST)]
        for item, row in rows.items()
    ]
    np.testing.assert_allclose([row[features.ROUGH] for row in rows.values()], rough, rtol=1e-2)
    assert np.all(np.diff([row[features.ROUGH] for row in rows.values()]) <= 0)


def test_habits_and_tokens(asked):
    _, rows = asked
    brands = Counter(int(item[1:]) % 8 for item in PAST)
    for item, row in rows.items():
        days = [days for days, items in ORDERS.items() if item in items]
        habits, tokens, brand = row[features.HABITS :], row[features.TOKENS :], int(item[1:]) % 8
        assert habits[0] == len(days) + 0.25
        assert habits[7:9] == pytest.approx([min(days), max(days)] if days else [1, 1], abs=1e-3)
        assert habits[12] == pytest.approx(0.05 + (item in ORDERS[5]) / 3**0.5)
        assert tokens[0] == pytest.approx(0.05 + 9 / 13 * (brand in (1, 2)))  # a brand's rarity is 3
        assert tokens[4] == pytest.approx(0.3 + 8 * (brands[brand] - len(days)) / (len(PAST) + 5))


def test_the_chances_are_a_softmax_of_the_networks_scores(asked):
    shop, _ = asked
    items, rows = examine(shop, "ann", GIVEN, shop.behaviour.latest)
    expected = dict(zip(shop.catalog.ids[items], softmax(scores(shop.behaviour._network, rows)), strict=True))
    assert shop.chances("ann", GIVEN) == pytest.approx(expected, rel=1e-3)


def test_similar_users_point_to_what_they_took_next():
    shop = Shop(GOODS)
    shop.observe(views("twin", ["i1", "i2", "i3", "i4"]) + views("other", ["i9", "i3", "i5"]))
    items, rows = examine(shop, None, ["i1", "i2", "i3"])
    evidence = dict(zip(shop.catalog.ids[items], rows[:, workspace.USERS_NEXT] - features.FLOOR, strict=True))
    assert evidence["i4"] > 3 * evidence["i5"] > 1e-3 > evidence["i9"]


def test_the_gradient_is_the_slope_of_the_loss():
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.2, (workspace.FEATURES, network.HIDDEN + 2))
    present = np.arange(6) < np.array([[6], [4], [5]])
    batch = network.Batch(rng.normal(size=(3, 6, workspace.FEATURES)), rng.random((3, 6)) * present, present)

    def loss(weights):
        scores = network.forward(weights, batch.features)[0]
        return -np.mean(
            [
                y[kept] @ (z[kept] - np.logaddexp.reduce(z[kept]))
                for z, y, kept in zip(scores, *batch[1:], strict=True)
            ]
        )

    for direction in 1e-7 * rng.normal(size=(5, *weights.shape)):
        slope = (loss(weights + direction) - loss(weights - direction)) / 2
        assert np.sum(network.gradient(weights, batch) * direction) == pytest.approx(slope, rel=1e-3)


def test_the_network_learns_an_interaction_that_no_sum_of_features_can():
    rng, model = np.random.default_rng(0), network.CandidateNetwork(0)

    def example():
        logs = np.zeros((8, workspace.FEATURES), np.float32)
        logs[:, features.POPULARITY], logs[:, features.REQUEST], logs[:, -1] = (
            rng.normal(size=8),
            rng.choice([-2, 2]),
            1,
        )
        return np.exp(logs), np.argmax(logs[:, features.POPULARITY] * logs[:, features.REQUEST])

    for rows, best in (example() for _ in range(1500)):
        model.learn(rows, np.eye(8)[best])
    assert (
        np.mean([scores(model, rows).argmax() == best for rows, best in (example() for _ in range(100))])
        > 0.9
    )
