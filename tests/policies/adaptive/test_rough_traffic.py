"""What was learned must outlast bots, broken trackers, absences and odd scales."""

from pathlib import Path

import numpy as np
import pytest

from bandwood import Recommender
from bandwood.catalog import Catalog
from bandwood.catalog.allowed import EVERYTHING
from bandwood.policies import Adaptive
from bandwood.policies.adaptive.model.posterior import ONE_ITEM
from bandwood.policies.adaptive.model.sample import merged
from bandwood.policies.menu import draw

SEGMENTS, ITEMS = 3, 6
# Each segment has its own best item, and item 5 is poor for all.
RATES = np.where(np.arange(ITEMS) == np.arange(SEGMENTS)[:, None], 0.2, np.r_[[0.05] * 5, 0.01])
LABELS, NUMBERS = np.eye(SEGMENTS, dtype=np.float32), np.arange(SEGMENTS, dtype=np.float32)[:, None]


class Site:
    """Feeds a learner with a log in which items were shown at random, unless they are given."""

    def __init__(self, contexts=LABELS, **settings):
        catalog = Catalog.build(list(range(ITEMS)), branching=8, seed=0)
        self.leaves = np.array([catalog.leaf[str(item)] for item in range(ITEMS)], np.int32)
        self.learner, self.contexts = Adaptive(**settings).start(catalog.tree, 0), contexts
        self.rng = np.random.default_rng(0)

    def visitors(self, count):
        return self.rng.integers(SEGMENTS, size=count)

    def learn(self, segments, items=None, rates=RATES, worth=1.0, slots=0, users=0):
        segments = np.asarray(segments)
        items = self.rng.integers(ITEMS, size=len(segments)) if items is None else items
        items, slots, users = (np.broadcast_to(each, len(segments)) for each in (items, slots, users))
        clicks = self.rng.random(len(items)) < np.broadcast_to(rates, RATES.shape)[segments, items]
        columns, done = (self.contexts[segments], self.leaves[items], clicks * worth, slots), 0
        while done < len(items):
            part = slice(done, done := done + max(self.learner.until_refit(), 1))
            self.learner.learn(*(column[part] for column in columns), users=users[part])
            self.learner = self.learner if self.learner.until_refit() else self.learner.refitted()
        return self

    def serve(self, count, rates):
        """The learner chooses the items."""
        for segments in self.visitors((count // 100, 100)):
            menu = self.learner.menu(self.contexts[segments], EVERYTHING)
            [shown] = draw(self.learner.fitted.tree, EVERYTHING, menu, self.rng.random((100, 1))).items.T
            self.learn(segments, items=(shown[:, None] == self.leaves).argmax(axis=1), rates=rates)
        return self

    def scores(self):
        contexts = self.contexts.repeat(ITEMS, axis=0)
        return self.learner.expect(contexts, np.tile(self.leaves, SEGMENTS)).reshape(RATES.shape)


@pytest.fixture
def site():
    site = Site()
    return site.learn(site.visitors(12_000))


def assert_right(scores, tolerance=0.05):
    assert scores.argmax(axis=1).tolist() == list(range(SEGMENTS))
    assert scores == pytest.approx(RATES, abs=tolerance)


def test_silence_is_held_back_and_a_few_clicks_end_it(site):
    assert not site.learner.holding_back
    site.learn(segments := site.visitors(20_000), items=segments, rates=0)
    assert site.learner.holding_back
    assert_right(site.scores())
    site.learn([0] * 5, rates=1)
    assert not site.learner.holding_back


def test_silence_from_one_segment_is_held_back(site):
    site.learn(segments := site.visitors(20_000), items=segments, rates=RATES * [[0], [1], [1]])
    assert_right(site.scores())


def test_a_burst_of_clicks_is_held_back_but_a_lasting_rise_is_learned(site):
    assert_right(site.learn([0] * 3000, items=5, rates=1).scores())
    assert site.learn([0] * 15_000, items=5, rates=1).scores()[0, 5] > 0.8


def test_the_clicks_that_come_before_a_burst_is_noticed_are_taken_back():
    site, segments = Site(ball=False), np.arange(12_000) % SEGMENTS
    before = site.learn(segments, items=np.where(np.arange(12_000) < 90, 5, segments)).scores()[0, 5]
    assert site.learn([0] * 4, items=5, rates=1).scores()[0, 5] > before + 0.05
    assert site.learn([0] * 100, items=5, rates=1).scores()[0, 5] < before + 0.02


def test_lists_that_are_clicked_from_top_to_bottom_teach_nothing(site):
    before = site.scores()
    for _ in range(200):
        site.learn([0] * 5, items=[5, 4, 3, 2, 1], rates=1, slots=np.arange(5))
        site.learn([1] * 15, items=5, rates=0.01)
    assert site.scores()[0] == pytest.approx(before[0], abs=0.02)


@pytest.mark.parametrize(("users", "counts"), [(7, False), (np.arange(1, 4001), True)])
def test_one_user_does_not_outweigh_the_rest_but_many_do(site, users, counts):
    """Poor lists come in between, so that the site's rate of clicks does not rise as in a burst."""
    others = np.arange(4000) + 5000
    users = np.c_[np.broadcast_to(users, 4000), others].ravel()
    site.learn([0, 1] * 4000, items=[4, 5] * 4000, rates=[[0.2], [0.01], [0]], users=users)
    assert (site.scores()[0, 4] > 0.15) == counts


def test_a_site_with_one_user_is_learned():
    site = Site()
    assert_right(site.learn(site.visitors(12_000), users=7).scores())


def test_a_change_in_tastes_is_followed_soon():
    site, rates = Site(ball=False), np.roll(RATES, 1, axis=0) / 2
    site.learn(segments := site.visitors(60_000), items=segments).serve(6000, rates)
    assert site.scores().argmax(axis=1).tolist() == rates.argmax(axis=1).tolist()


@pytest.mark.parametrize("kept", [0.03, 0.2, 0.5])
def test_a_tracker_that_loses_clicks_leaves_the_ranking_alone(site, kept):
    def lead():
        return site.scores().diagonal() / site.scores()[:, 3:5].mean(axis=1)

    site.serve(10_000, RATES)
    before = lead()
    for rates in RATES * kept, RATES:
        site.serve(12_000, rates)
        assert lead() == pytest.approx(before, rel=0.3)


def test_a_run_of_items_that_are_known_to_be_poor_is_no_outage(site):
    assert not site.learn([0] * 3000, items=5, rates=0.02).learn([0], rates=1).learner.holding_back


@pytest.mark.parametrize("contexts", [LABELS, NUMBERS])
@pytest.mark.parametrize("erase", [False, True])
def test_segments_that_stay_away_for_longer_than_the_history_keep_their_learning(contexts, erase):
    site = Site(contexts)
    site.learn(site.visitors(15_000))
    if erase:
        site.learner.forget(0)
    assert_right(site.learn([2] * 120_000).scores(), 0.07)


def test_items_without_a_block_keep_their_scores_when_the_mix_of_contexts_changes():
    """A refit centres the features anew, which moves every constant."""
    site = Site(NUMBERS, ball=False, learn_priors=False)
    site.learner.fitted.priors.variances[ONE_ITEM, 1:] = 1e-6
    site.learn(site.visitors(16_000), rates=[[0.3], [0.1], [0.02]])
    before, fitted = site.scores(), site.learner.fitted
    unseen = np.linspace(2, 4, 50, dtype=np.float32)[:, None]
    fitted.sample = merged(fitted.sample, unseen, np.zeros(50, np.int64))
    site.learner = site.learner.refitted()
    assert site.scores() == pytest.approx(before, rel=0.15)


def test_a_crawler_is_held_back_after_few_events(site):
    admitted = site.learner.fitted.guard.traffic["events"][0]
    site.learn([0] * 3000, items=5, rates=0)
    assert site.learner.fitted.guard.traffic["events"][0] - admitted < 200


def test_a_number_that_leaves_its_range_brings_a_refit():
    site = Site(NUMBERS * 100, ball=False)
    site.learn([0] * 70_000).learn(site.visitors(20_000))
    assert_right(site.scores(), 0.07)


def test_a_cleared_column_is_learned_anew(site):
    site.learner.clear_columns(np.arange(2, dtype=np.int32))
    assert site.scores()[0] == pytest.approx(site.scores()[1])
    site.contexts = LABELS[[1, 0, 2]]
    assert_right(site.learn(site.visitors(20_000)).scores(), 0.07)


@pytest.mark.parametrize("reward_range", [(0, 5000), (-1e6, 1e6)])
def test_the_declared_range_changes_nothing(reward_range):
    rng, scores = np.random.default_rng(0), []
    items = rng.integers(ITEMS, size=5000)
    clicks = rng.random(5000) < RATES[0, items]
    for each in (0, 1), reward_range:
        shop = Recommender(list(range(ITEMS)), reward_range=each, seed=0)
        shop.learn(None, items, clicks)
        scores.append([shop.explain(None, item).score for item in range(ITEMS)])
    assert scores[1] == pytest.approx(scores[0], abs=0.01)


def test_payoffs_that_grow_a_hundredfold_are_followed():
    site = Site()
    site.learn(site.visitors(12_000), worth=0.01).learn(site.visitors(40_000))
    assert_right(site.scores(), 0.08)


def test_a_format_1_model_keeps_what_is_older_than_its_events():
    """It was written after 12,000 events of three days, with all but the last day's contexts erased."""
    shop, rng = (
        Recommender.load(Path(__file__).parent / "three_days_format_1.bandwood"),
        np.random.default_rng(0),
    )
    days = [{"day": f"d{day}", "hour": 8 * day} for day in range(SEGMENTS)]
    items = rng.integers(ITEMS, size=25_000)
    shop.learn([days[2]] * len(items), items, rng.random(len(items)) < RATES[2, items])
    assert_right(np.array([[shop.explain(day, item).score for item in range(ITEMS)] for day in days]), 0.07)
