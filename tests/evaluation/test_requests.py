"""Logs in the form of an export, from a shop whose lists depend on users, baskets and rules."""

import json

import numpy as np
import polars as pl
import pytest

from bandwood import BandwoodError, Recommender, evaluate

ITEMS = [{"id": f"i{number}", "category": f"c{number % 4}", "price": number} for number in range(24)]
START = 1_700_000_000
OPTIONS = [
    {"placement": "home"},
    {"given": ["i3", "i4"], "placement": "basket"},
    {"where": {"price": {"$lt": 9}}},
    {"exclude_seen": ["view"], "category": ["c1", "c2"]},
    {"pin": {"i7": 0}},
    {"boost": [{"where": {"price": {"$gt": 19}}, "by": 30}]},
    {"among": ["new", "i1", "i2", "i5"], "keep_unknown": True},
]


def liked(user):
    """Five items from all over the tree."""
    return [f"i{(5 * (user % 4) + step) % 24}" for step in range(5)]


def views(rng, users, time):
    return [
        {"user": f"u{user}", "item": rng.choice(liked(user)), "time": time + step}
        for step, user in enumerate(users)
    ]


def rows_of(shop, rng, time, user, options, k):
    choice = shop.choose(None, k, user=f"u{user}", **options)
    columns = {
        "category_filter" if name == "category" else name: value
        if isinstance(value, str | bool)
        else json.dumps(value)
        for name, value in options.items()
    }
    for position, (item, chance) in enumerate(zip(choice.items, choice.probabilities, strict=True)):
        reward = float(rng.random() < (0.6 if item in liked(user) else 0.02))
        slot = {"position": position, "item_id": item, "slot_probability": chance, "reward": reward}
        yield {"decision_id": f"d{time}", "timestamp": time, "user_id": f"u{user}", **slot, **columns}


def test_a_model_finds_its_own_probabilities_under_every_option(tmp_path):
    rng, now = np.random.default_rng(0), START
    shop = Recommender(ITEMS, seed=0, clock=lambda: now)
    shop.observe(views(rng, rng.integers(20, size=300), START - 1000))
    shop.save(tmp_path / "model")
    shop.configure(paused=True)
    log, events = [], []
    for options in OPTIONS * 8:
        now, user = now + 60, int(rng.integers(30))
        log += rows_of(shop, rng, now, user, options, 2)
        events += views(rng, [user], now + 1)
        shop.observe(events[-1])
    pl.DataFrame(log, infer_schema_length=None).write_csv(tmp_path / "log.csv")
    pl.DataFrame(events).write_csv(tmp_path / "log.events.csv")

    result = evaluate(tmp_path / "log.csv", model=tmp_path / "model")
    assert (result.rows, result.comparisons[0].reason) == (56, "It chooses just as the logged system did.")
    assert "Pinned rows, which are learned from but not scored: 16." in result.remarks
    assert (result.source, result.period) == ("log.csv", (START + 60, now))
    assert "just as" not in evaluate(log, model=tmp_path / "model").comparisons[0].reason


@pytest.fixture(scope="module")
def random_lists():
    rng, shop = np.random.default_rng(1), Recommender(ITEMS, policy="uniform", seed=0)
    users = rng.integers(40, size=900)
    log = [
        row
        for step, user in enumerate(users)
        for row in rows_of(shop, rng, START + step, user, OPTIONS[0], 1)
    ]
    return log, views(rng, rng.integers(40, size=1300), START - 400.5)


def test_replayed_events_let_a_policy_know_its_users(random_lists):
    log, events = random_lists
    with_events, without = (evaluate(log, catalog=ITEMS, events=each) for each in (events, None))
    assert with_events.verdict == "better" and with_events.estimate().value > 0.4
    assert without.estimate().value < 0.25


def test_a_model_that_knows_the_log_s_future_gets_no_verdict(random_lists):
    log, events = random_lists
    shop = Recommender(ITEMS, seed=0)
    shop.observe(events)
    assert "during or after this log" in evaluate(log[:100], model=shop).comparisons[0].reason


def test_events_need_times(random_lists):
    with pytest.raises(BandwoodError, match="both have times"):
        evaluate(random_lists[0], events=[{"item": "i1", "user": "u1"}])
