"""More troubles of the kinds in rough.py, in other forms, and scored in the same way."""

import numpy as np

from benchmarks.arena.rough import ATTENTION, Site, main

ROWS_A_DAY = 70_000


def mixed(site, model, requests, is_trouble, trouble):
    """Usual traffic, among which some requests go to `trouble(segment)`."""
    for segment in site.rng.integers(site.segments, size=requests):
        if is_trouble(segment):
            trouble(segment)
        else:
            site.serve(model, site.by_label, [segment])


def weekdays(site, describe):
    """Two weeks of another system's log in time order, where taste follows the weekday."""
    site = Site(site.seed, segments=7, policy=site.policy)
    days = np.arange(14 * ROWS_A_DAY) // ROWS_A_DAY % 7
    worths = []
    for order in days, site.rng.permutation(days):
        model, items = site.model(), site.rng.integers(site.n_items, size=len(order))
        contexts = np.array([describe(day) for day in range(7)])[order].tolist()
        model.learn(contexts, items.astype(str), site.rng.random(len(order)) < site.rates[order, items])
        worths.append(site.worth(model, describe))
    return worths[0] / worths[1]


def weekdays_as_labels(site):
    return weekdays(site, lambda day: {"day": f"d{day}"})


def weekdays_as_numbers(site):
    return weekdays(site, lambda day: {"day": day})


def dropped_field(site):
    """A deploy leaves the field out for 30,000 requests."""
    segments = site.rng.integers(site.segments, size=30_000)
    return site.survives(lambda model: site.serve(model, lambda _: {}, segments))


def off_season(site):
    """Only one segment comes for 40,000 requests."""
    return site.survives(lambda model: site.serve(model, site.by_label, [0] * 40_000))


def varied_crawler(site):
    """20,000 requests without a click, each with a context of its own."""

    def describe(segment):
        return site.by_label(segment) | {"width": site.rng.random()}

    return site.survives(lambda model: site.serve(model, describe, np.arange(20_000) % 4, clicks=0))


def mingled_bot(site):
    """One request in five clicks every item."""

    def trouble(model):
        def bot(segment):
            site.serve(model, site.by_label, [segment], clicks=1)

        mixed(site, model, 8000, lambda _: site.rng.random() < 0.2, bot)

    return site.survives(trouble)


def click_fraud(site):
    """2,000 requests in a row ask for five poor items and click the first."""
    poor = site.rates[0].argsort()[:5].astype(str)

    def trouble(model):
        for _ in range(2000):
            decision = model.recommend(site.by_label(0), k=5, among=poor)
            model.finish(decision.id, {decision.items[0]: 1})

    return site.survives(trouble)


def one_busy_user(site):
    """One user makes a tenth of the requests, among poor items, and clicks one in five of those shown."""
    poor = site.rates.mean(axis=0).argsort()[:5].astype(str)

    def trouble(model):
        def busy(segment):
            decision = model.recommend(site.by_label(segment), k=5, among=poor, user="busy")
            model.finish(decision.id, {site.rng.choice(decision.items): 1})

        mixed(site, model, 15_000, lambda _: site.rng.random() < 0.1, busy)

    return site.survives(trouble)


def one_dead_tracker(site):
    """No click of one segment arrives for 20,000 requests."""

    def trouble(model):
        def lost(segment):
            site.serve(model, site.by_label, [segment], clicks=0)

        mixed(site, model, 20_000, lambda segment: segment == 0, lost)

    return site.survives(trouble)


def lossy_tracker(site):
    """Nine clicks in ten are lost for 10,000 requests."""

    def trouble(model):
        rates, site.rates = site.rates, site.rates / 10
        site.serve(model, site.by_label, np.arange(10_000) % site.segments)
        site.rates = rates

    return site.survives(trouble)


def revenue(site):
    """A click is worth about 30, and now and then far more, in a range up to 100,000."""
    model = site.model(reward_range=(0, 100_000))
    for segment in site.rng.integers(site.segments, size=site.requests):
        decision = model.recommend(site.by_label(segment), k=len(ATTENTION))
        chances = site.rates[segment, list(map(int, decision.items))] * ATTENTION
        bought = np.array(decision.items)[site.rng.random(len(chances)) < chances]
        model.finish(decision.id, {item: site.rng.lognormal(3.2, 0.6) for item in bought})
    return site.worth(model, site.by_label) / site.control(site.by_label)


def frequent_placeholder(site):
    """One visitor in five has -9999 where a number belongs."""

    def describe(segment):
        return site.by_number(segment) if site.rng.random() > 0.2 else {"basket": -9999}

    return site.worth(site.serve(site.model(), describe), site.by_number) / site.control(site.by_number)


TRIALS = [
    weekdays_as_labels,
    weekdays_as_numbers,
    dropped_field,
    off_season,
    varied_crawler,
    mingled_bot,
    click_fraud,
    one_busy_user,
    one_dead_tracker,
    lossy_tracker,
    revenue,
    frequent_placeholder,
]

if __name__ == "__main__":
    main(TRIALS, __doc__)
