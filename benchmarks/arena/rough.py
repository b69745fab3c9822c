"""Traffic as it really comes: in time order, with bots, outages and stray values.

Each trial prints what the default policy earns after the trouble, over what it earns without it.
"""

import argparse
import contextlib
import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from bandwood import BandwoodError, Recommender
from benchmarks.arena.worlds import RAW, parse_with_seeds

ATTENTION = np.array([1, 0.8, 0.65, 0.55, 0.5])
DAY = 86_400


@dataclass
class Site:
    """A shop whose visitors fall into segments, which `describe` turns into contexts."""

    seed: int
    n_items: int = 300
    segments: int = 4
    requests: int = 15_000
    stray: object = 2**31 - 1
    policy: object = "adaptive"

    def __post_init__(self):
        self.rng, self.now = np.random.default_rng(self.seed), 0.0
        category = self.rng.integers(12, size=self.n_items)
        logits = self.rng.normal(-3.8, 0.9, (self.segments, 12))[:, category] + self.rng.normal(
            0, 0.3, self.n_items
        )
        self.rates = 1 / (1 + np.exp(-logits))
        self.items = [{"id": str(item), "category": f"c{group}"} for item, group in enumerate(category)]

    def model(self, **options) -> Recommender:
        return Recommender(self.items, policy=self.policy, seed=self.seed, clock=lambda: self.now, **options)

    def by_label(self, segment):
        return {"referrer": f"r{segment}"}

    def by_number(self, segment):
        return {"basket": 20 + 10 * (segment + self.rng.random())}

    def by_hour(self, segment):
        return {"hour": int(24 * (segment + self.rng.random()) / self.segments)}

    def serve(self, model, describe, segments=None, clicks=None):
        """A request every two seconds. `clicks` overrides the chance of a click on every slot."""
        for segment in self.rng.integers(self.segments, size=self.requests) if segments is None else segments:
            self.now += 2
            decision = model.recommend(describe(segment), k=len(ATTENTION))
            chances = (
                self.rates[segment, list(map(int, decision.items))] * ATTENTION if clicks is None else clicks
            )
            clicked = self.rng.random(len(ATTENTION)) < chances
            model.finish(
                decision.id, {item: 1 for item, click in zip(decision.items, clicked, strict=False) if click}
            )
        return model

    def worth(self, model, describe) -> float:
        """Expected clicks a list, over all segments, with nothing more learned."""
        segments = np.arange(2000) % self.segments
        shown = model.recommend_many(
            [describe(segment) for segment in segments], k=len(ATTENTION)
        ).items.astype(int)
        return float((self.rates[segments[:, None], shown] @ ATTENTION).mean())

    def control(self, describe) -> float:
        return self.worth(self.serve(self.model(), describe), describe)

    def survives(self, trouble) -> float:
        """The worst of three looks: as the trouble ends, and twice more as usual traffic returns."""
        model = self.serve(self.model(), self.by_label)
        before = self.worth(model, self.by_label)
        trouble(model)
        usual = (self.rng.integers(self.segments, size=requests) for requests in (0, 500, 1500))
        return (
            min(self.worth(self.serve(model, self.by_label, segments), self.by_label) for segments in usual)
            / before
        )


class BatchedSite(Site):
    """Several times quicker, for runs with many seeds: it serves and learns 20 requests at a time."""

    def serve(self, model, describe, segments=None, clicks=None):
        segments = self.rng.integers(self.segments, size=self.requests) if segments is None else segments
        for batch in np.array_split(segments, len(segments) // 20) if len(segments) else ():
            contexts, slots = [describe(segment) for segment in batch], np.arange(len(ATTENTION))
            shown = model.recommend_many(contexts, k=len(slots)).items
            chances = self.rates[batch[:, None], shown.astype(int)] * ATTENTION if clicks is None else clicks
            clicked = self.rng.random(shown.shape) < chances
            contexts = [context for context in contexts for _ in slots]
            model.learn(contexts, shown.ravel(), clicked.ravel(), positions=np.tile(slots, len(batch)))
        return model


def no_trouble(site):
    """Against nine tenths of the best possible, so that learning little cannot pass the other trials."""
    return site.control(site.by_label) / (
        0.9 * (np.sort(site.rates)[:, ::-1][:, : len(ATTENTION)] @ ATTENTION).mean()
    )


def real_change(site):
    """Tastes change for good and clicks halve. That is no fault, and must be learned as a new model would."""
    model = site.serve(site.model(), site.by_label)
    site.rates = np.roll(site.rates, 1, axis=0) / 2
    return site.worth(site.serve(model, site.by_label), site.by_label) / site.control(site.by_label)


def hours_in_order(site):
    """Taste follows the hour, and the hours come one after another."""
    segments = (np.arange(0, 2 * DAY, 2) % DAY) * site.segments // DAY
    orders = segments, site.rng.permutation(segments)
    real, shuffled = (
        site.worth(site.serve(site.model(), site.by_hour, each), site.by_hour) for each in orders
    )
    return real / shuffled


def crawler(site):
    """30,000 requests with one context that no person has, and no click."""
    return site.survives(
        lambda model: site.serve(model, lambda _: {"referrer": "none"}, [0] * 30_000, clicks=0)
    )


def click_bot(site):
    """1,000 requests that click every item."""
    return site.survives(lambda model: site.serve(model, site.by_label, [0] * 1000, clicks=1))


def dead_tracker(site):
    """No click arrives for 10,000 requests."""
    return site.survives(
        lambda model: site.serve(model, site.by_label, np.arange(10_000) % site.segments, clicks=0)
    )


def short_export(site):
    """A catalog export that was cut short, and then a whole one."""

    def trouble(model):
        for items in site.items[:3], site.items[: len(site.items) * 2 // 3]:
            with contextlib.suppress(BandwoodError):
                model.sync_items(items)
        model.sync_items(site.items)

    return site.survives(trouble)


def one_wide_context(site):
    model = site.model()
    model.finish(model.recommend({"viewed": list(range(4096))}).id)
    return site.worth(site.serve(model, site.by_label), site.by_label) / site.control(site.by_label)


def stray_values(site):
    """One visitor in thirty has a placeholder where a number belongs."""
    model = site.serve(
        site.model(),
        lambda segment: site.by_number(segment) if site.rng.random() > 1 / 30 else {"basket": site.stray},
    )
    return site.worth(model, site.by_number) / site.control(site.by_number)


def number_first_sent_as_text(site):
    model = site.model()
    model.finish(model.recommend({"basket": "31.5"}).id)
    return site.worth(site.serve(model, site.by_number), site.by_number) / site.control(site.by_number)


def wide_reward_range(site):
    """Room is left for revenue, and clicks worth 1 are what comes."""
    model = site.serve(site.model(reward_range=(0, 5000)), site.by_label)
    return site.worth(model, site.by_label) / site.control(site.by_label)


def own_best_items(site):
    """After real likes in time order, the score of the items served over that of the model's own top ten."""
    folder = RAW / "movielens"
    likes = (
        pl.read_csv(folder / "ratings.csv")
        .filter(pl.col("rating") >= 4)
        .sort("timestamp")["movieId"]
        .cast(str)
    )
    ids = likes.unique().sort().to_numpy()
    model = Recommender(
        pl.read_csv(folder / "movies.csv").filter(pl.col("movieId").cast(str).is_in(ids)),
        policy=site.policy,
        seed=site.seed,
    )
    shown = np.c_[likes.to_numpy(), site.rng.choice(ids, (len(likes), 19))]
    model.learn([{}] * shown.size, shown.ravel(), np.tile(np.arange(20) == 0, len(likes)))
    scores = {item: model.explain({}, item).score for item in ids}
    served = Counter(model.recommend_many([{}] * 300, k=10).items.ravel())
    return (
        sum(scores[item] * count for item, count in served.items()) / 300 / sum(sorted(scores.values())[-10:])
    )


TRIALS = [
    no_trouble,
    real_change,
    hours_in_order,
    crawler,
    click_bot,
    dead_tracker,
    short_export,
    one_wide_context,
    stray_values,
    number_first_sent_as_text,
    wide_reward_range,
    own_best_items,
]


def judge(trials=TRIALS, seeds=(1, 2, 3), **site) -> dict[str, float]:
    warnings.simplefilter("ignore")
    ratios = {}
    for trial in trials:
        ratios[trial.__name__] = float(np.mean([trial(Site(seed, **site)) for seed in seeds]))
        print(f"{trial.__name__:28} {ratios[trial.__name__]:.2f}", flush=True)
    return ratios


def main(trials, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("trials", nargs="*")
    args, seeds = parse_with_seeds(parser)
    judge([trial for trial in trials if trial.__name__ in args.trials] or trials, seeds)


if __name__ == "__main__":
    main(TRIALS, __doc__)
