"""The dashboard in headless Chromium. Its figures are compared with the exported log."""

import dataclasses
import http.server
import os
import re
import signal
import subprocess
import threading
import time
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from bandwood.service.dashboard import routes
from bandwood.service.export import export_log
from bandwood.service.http.access import keys_for
from bandwood.service.settings import ServiceSettings
from bandwood.service.stores import StoreUnavailable
from tests.browser import MARKUP, PHONE, assert_legible_and_whole, opened
from tests.service.servers import eventually, on_a_thread
from tests.service.test_access import ADMIN, CLIENT

MIDNIGHT = 1_700_006_400.0  # of 15 November 2023, in UTC
ITEMS = [
    {
        "id": f"p/{number}",
        "title": MARKUP if number == 0 else "Coffee beans" if number < 3 else f"Thing {number}",
        "category": f"Shop > <i{number % 12}",
        "price": 5 + number,
        "image": f"http://images.invalid/{number}.png",
    }
    for number in range(240)
]


def visit(client, rng, now):
    """Visitors click the model's lists more than the holdout's, and also buy what no list showed."""
    user, placement = f"u{rng.integers(150)}", ("home", "<b>basket")[rng.integers(2)]
    context = {"device": ("phone", "desktop")[rng.integers(2)]}
    answer = client.ok("recommend", k=2, user=user, placement=placement, context=context)
    events = [
        {"item": "p/1", "kind": "purchase", "value": 3},
        {"item": "p/7", "kind": "purchase", "value": 0},
    ]
    events = events if rng.random() < 0.2 else []
    if rng.random() < (0.05 if answer.get("holdout") else 0.8):
        client.reward(answer["id"], answer["items"][0]["id"])
        if rng.random() < 0.3:
            events.append({"item": answer["items"][0]["id"], "kind": "purchase", "value": 12.5})
    if events:
        client.ok("events", events=[event | {"user": user, "time": now} for event in events])


@pytest.fixture(scope="module")
def visited_shop(tmp_path_factory):
    """A server with traffic at 21:00 and on either side of midnight, and its exported log."""
    folder, rng, clock = tmp_path_factory.mktemp("shop"), np.random.default_rng(0), [MIDNIGHT - 3 * 3600]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: clock[0])
        with on_a_thread(folder / "log.db", ITEMS, settings=ServiceSettings(holdout=0.3), seed=0) as client:
            for now, lists in (clock[0], 150), (MIDNIGHT - 0.001, 60), (MIDNIGHT, 40):
                clock[0] = now
                for _ in range(lists):
                    visit(client, rng, now)
            patch.undo()
            client.until_learned(500)
            client.ok("items/availability", ids=["p/2"], available=False)
            export_log(client.service.store, folder / "log.parquet")
            seconds = pl.col("timestamp").dt.epoch("us") / 1e6
            log = pl.read_parquet(folder / "log.parquet").with_columns(seconds=seconds)
            yield SimpleNamespace(url=str(client.base_url), client=client, log=log, folder=folder)


@pytest.fixture
def shop(visited_shop, monkeypatch):
    """That server, as seen at five past midnight."""
    monkeypatch.setattr(routes, "time", SimpleNamespace(time=lambda: MIDNIGHT + 300))
    return visited_shop


def figure(page, name):
    return page.locator(f'[data-figure="{name}"]')


def plotted(page, title):
    """A chart's times and series, as uPlot has them."""
    return page.get_by_role("group", name=title).evaluate("(chart) => chart.plot.data")


def click_rate(rows):
    return 100 * rows.group_by("decision_id").agg(pl.col("reward").max())["reward"].mean()


@pytest.mark.parametrize(
    ("period", "seconds", "placement"),
    [
        ("10 minutes", 600, None),
        ("2 hours", 7200, "home"),
        ("30 hours", 1e5, "<b>basket"),
        ("60 days", 5e6, None),
    ],
)
def test_the_figures_of_a_period_and_placement_are_the_logs(browser, shop, period, seconds, placement):
    rows = shop.log.filter(pl.col("seconds") > MIDNIGHT + 300 - seconds)
    rows = rows.filter(placement=placement) if placement else rows
    with opened(browser, shop.url) as page:
        page.get_by_label("Period").select_option(f"Last {period}")
        page.get_by_role("combobox", name="Placement").select_option(label=placement or "All placements")
        page.reload()
        for name, expected in {
            "Lists": rows["decision_id"].n_unique(),
            "Clicks": rows["reward"].sum(),
            "Click rate": click_rate(rows.filter(holdout=False)),
            "Holdout": click_rate(rows.filter(holdout=True)),
            "Purchases": rows["purchases"].sum(),
            "Revenue": rows["revenue"].sum(),
            "Catalog shown": 100 * len(set(rows["item_id"]) - {"p/2"}) / (len(ITEMS) - 1),
        }.items():
            shown = float(re.sub("[,%]", "", figure(page, name).inner_text()))
            assert shown == pytest.approx(expected, abs=0.051), name
        times, lists = plotted(page, "Lists every")
        after_midnight = sum(count for moment, count in zip(times, lists, strict=True) if moment > MIDNIGHT)
        assert sum(lists) == rows["decision_id"].n_unique()
        assert after_midnight == rows.filter(pl.col("seconds") >= MIDNIGHT)["decision_id"].n_unique()
        assert times[0] > MIDNIGHT - 3 * 3600  # nothing from before the first list
        page.get_by_role("group", name="Lists every").press("ArrowLeft")
        expect(page.locator(".u-legend").first).to_contain_text(re.compile(r"Nov 15, 00:0\d"))


def test_the_lift_is_per_visitor_and_counts_all_their_purchases(browser, shop):
    groups = shop.log.group_by("holdout").agg(
        visitors=pl.col("user_id").n_unique(), clicks=pl.col("reward").sum()
    )
    events = pl.read_parquet(shop.folder / "log.events.parquet")
    spent = (
        events.join(shop.log.select("holdout", user="user_id").unique(), "user")
        .group_by("holdout")
        .agg(pl.sum("value"))
    )
    model, held = groups.join(spent, "holdout").sort("holdout").to_dicts()
    assert model["value"] + held["value"] > shop.log["revenue"].sum()
    with opened(browser, shop.url) as page:
        for name, total in ("Clicks", "clicks"), ("Revenue", "value"):
            means = [f"{group[total] / group['visitors']:.3g}" for group in (model, held)]
            expect(page.locator(f"[data-lift={name}]")).to_contain_text(
                "{} with the model, {} held out".format(*means)
            )
        expect(page.locator("[data-lift=Clicks] .verdict")).to_have_text(re.compile(r"% more$"))
        expect(page.locator("[data-lift=Revenue] .verdict")).to_have_text("Too early to tell")
        expect(figure(page, "Events")).to_have_text(str(len(events)))


def test_the_place_in_the_tree_survives_a_double_click_back_and_reload_and_follows_the_keyboard(
    browser, shop
):
    with opened(browser, shop.url + "#view=catalog") as page:
        heading = page.locator("h2")
        page.get_by_role("link", name="Shop").dblclick(delay=150)
        expect(page.locator("tbody tr")).to_have_count(12)
        page.get_by_role("link", name="<i2").press("Enter")
        expect(heading).to_have_text("All items › Shop › <i2")
        expect(heading).to_be_focused()
        rows = shop.log.filter(pl.col("item_id").str.slice(2).cast(int) % 12 == 2)
        assert sum(map(int, page.locator("[data-label=Shown]").all_inner_texts())) == len(rows)
        page.reload()
        expect(page.locator("tr", has=page.locator(".badge"))).to_contain_text("Coffee beans p/2 unavailable")
        page.go_back()
        expect(heading).to_have_text("All items › Shop")
        link = page.get_by_role("link", name="<i3")
        link.focus()
        with page.expect_response(re.compile("summary")):
            pass
        expect(link).to_be_focused()


def test_a_search_finds_titles_ids_and_categories_and_an_item_has_a_page(browser, shop):
    with opened(browser, shop.url + "#view=catalog") as page:

        def search(text):
            page.get_by_role("searchbox").fill(text)
            page.keyboard.press("Enter")
            expect(page.locator("h2")).to_contain_text(text)

        search("COFFEE")
        assert sorted(page.locator("tbody th .faint").all_inner_texts()) == ["p/1", "p/2"]
        search("<i11")
        expect(page.get_by_role("list", name="Categories")).to_have_text("Shop › <i11")
        search("p/0")
        expect(page.locator("tbody th a").first).to_have_text(MARKUP)
        search("p/1")
        page.locator("tbody th a").first.click()
        expect(figure(page, "Shown")).to_have_text(str(len(shop.log.filter(item_id="p/1"))))
        expect(page.locator("ol.items")).to_contain_text("Thing 7")
        assert all(url.startswith(shop.url) for url in page.fetched)
        page.route("http://images.invalid/*", lambda route: route.fulfill(body=""))
        with page.expect_request("http://images.invalid/1.png"):
            page.get_by_label("Show images").check()
        page.goto(shop.url + "#view=catalog&item=gone")
        expect(page.get_by_role("alert")).to_contain_text("'gone' is not in the catalog")


def test_trying_a_request_names_what_is_unseen_and_opens_no_decision(browser, shop):
    with opened(browser, shop.url + "#view=try") as page:

        def ask(context):
            page.get_by_label("Context, as JSON").fill(context)
            page.get_by_role("button", name="Recommend").click()
            return page.get_by_role("alert")

        expect(ask('{"devcie": "phone"}')).to_contain_text(re.compile("field 'devcie'.*knows 'device'"))
        expect(ask('{"device": "phnoe"}')).to_contain_text(re.compile("'phnoe'.*knows 'desktop', 'phone'"))
        expect(ask("{device")).to_contain_text("not a JSON object")
        expect(ask('{"<u>": [[1]]}')).to_contain_text("'<u>'")
        expect(ask("")).to_have_count(0)
        page.get_by_role("combobox", name="device").select_option("phone")
        page.get_by_label("Looking at").fill("p/1")
        page.get_by_label("Items").fill("2")
        page.get_by_role("button", name="Recommend").click()
        page.reload()
        expect(page.get_by_role("list", name="Picks").locator("> li")).to_have_count(2)
        expect(page.get_by_label("Context, as JSON")).to_have_value('{"device":"phone"}')
        expect(page.get_by_role("button", name="Remove p/1")).to_be_visible()
    assert shop.client.get("/v1/summary/5").json()["decisions"] == 250


def test_every_view_fits_a_phone(browser, shop):
    with opened(browser, shop.url, viewport=PHONE) as page:
        for place, heading in {
            "": "By placement",
            "view=catalog&path=Shop&path=<i0": "<i0",
            "view=catalog&item=p/0": "What goes with it",
            "view=try&k=3": "What it would show",
        }.items():
            page.goto(f"{shop.url}#{place}")
            page.get_by_role("heading", name=heading).wait_for()
            assert_legible_and_whole(page)


def test_an_empty_service_has_calls_that_work_and_then_shows_just_those(browser, tmp_path):
    settings = ServiceSettings(keys=keys_for("127.0.0.1", CLIENT, ADMIN))
    with (
        on_a_thread(tmp_path / "log.db", ["it's $HOME"], settings=settings) as client,
        opened(
            browser,
            f"{client.base_url}#period=60d",
            viewport=PHONE,
            http_credentials={"username": "", "password": ADMIN},
        ) as page,
    ):
        expect(page.locator("pre")).to_have_count(3)
        assert_legible_and_whole(page)
        for command in page.locator("pre").all_inner_texts():
            subprocess.run(
                f"{command} -sf",
                shell=True,
                check=True,
                env={"PATH": os.environ["PATH"], "BANDWOOD_CLIENT_KEY": CLIENT},
            )
        expect(figure(page, "Revenue")).to_have_text("19.90")
        assert (figure(page, "Lists").inner_text(), figure(page, "Click rate").inner_text()) == ("1", "100%")
        assert sum(plotted(page, "Lists every 5 seconds")[1]) == 1


def test_a_rating_is_called_one_and_unrated_items_are_left_out(browser, tmp_path):
    with on_a_thread(tmp_path / "log.db", ["a"], reward_range=(1, 5), unrewarded="ignore") as client:
        decisions = [client.recommend()[0] for _ in range(4)]
        client.reward(decisions[0], "a", 5)
        with opened(browser, str(client.base_url)) as page:
            expect(figure(page, "Average rating")).to_have_text("5.0")
            assert "click" not in page.inner_text("main").lower()
            page.get_by_role("link", name="Catalog").click()
            expect(page.locator("td[data-label='Average rating']:not(:empty)").last).to_have_text("5.0")


def test_each_alert_comes_and_goes(browser, tmp_path, monkeypatch):
    with on_a_thread(tmp_path / "log.db", wait=1) as client, opened(browser, str(client.base_url)) as page:

        def click():
            decision, [item] = client.recommend(placement="home")
            client.reward(decision, item)

        for _ in range(30):
            click()
        expect(figure(page, "Lists")).to_have_text("30")
        expect(page.get_by_role("alert")).to_have_count(0)
        for decision, [item] in [client.recommend(placement="home") for _ in range(40)][:3]:
            eventually(lambda decision=decision: client.decision(decision)["status"] == "learned")
            assert client.reward(decision, item) == "late"
        client.ok("events", events=[{"item": MARKUP}])
        client.ok("settings", paused=True)
        monkeypatch.setattr(client.service.replica.recommender.learner, "holding_back", True, raising=False)
        texts = [
            "clicks have stopped in “home”",
            "paused",
            "held back",
            "3 clicks in this period came too late",
            MARKUP,
        ]
        expect(page.get_by_role("alert")).to_contain_text(texts)
        assert client.metric("rewards_stopped") == 1
        click()
        client.ok("settings", paused=False)
        expect(page.get_by_role("alert")).to_contain_text(texts[2:])
        expect(page.get_by_role("alert")).to_have_count(3)
        with monkeypatch.context() as trouble:
            trouble.setattr(
                client.service.store, "append", Mock(side_effect=StoreUnavailable("The disk is full."))
            )
            trouble.setattr(type(client.service.follower), "lag", 45.0)
            trouble.setattr(client.service.replica, "set_aside", 2)
            assert client.call("recommend").status_code == 503
            expect(page.get_by_role("alert")).to_contain_text(
                ["cannot be written", "2 records", "45 seconds behind"]
            )
        expect(page.get_by_role("alert")).to_have_count(3)


def test_the_wrong_key_is_asked_for_again_and_a_changed_key_is_named(browser, tmp_path):
    settings = ServiceSettings(keys=keys_for("127.0.0.1", CLIENT, ADMIN))
    with on_a_thread(tmp_path / "log.db", settings=settings) as client, browser.new_page() as page:
        typed, devtools = [CLIENT, ADMIN], page.context.new_cdp_session(page)

        def answer(prompt):
            given = (
                {"response": "ProvideCredentials", "username": "me", "password": typed.pop(0)}
                if typed
                else {"response": "CancelAuth"}
            )
            devtools.send(
                "Fetch.continueWithAuth", {"requestId": prompt["requestId"], "authChallengeResponse": given}
            )

        devtools.on("Fetch.authRequired", answer)
        devtools.on(
            "Fetch.requestPaused",
            lambda call: devtools.send("Fetch.continueRequest", {"requestId": call["requestId"]}),
        )
        devtools.send("Fetch.enable", {"handleAuthRequests": True})
        page.goto(str(client.base_url))
        expect(page.locator("pre")).to_have_count(3)
        assert not typed
        client.service.settings = dataclasses.replace(
            settings, keys=keys_for("127.0.0.1", CLIENT, ADMIN + "2")
        )
        expect(page.get_by_role("alert")).to_contain_text("no longer accepts your key")
        typed.append(ADMIN + "2")
        page.get_by_role("link", name="Sign in again").click()
        expect(page.get_by_role("alert")).to_have_count(0)
        expect(page.locator("pre")).to_have_count(3)


def test_the_demo_gives_reasons_and_a_hung_server_is_reported_wherever_the_page_is_scrolled(browser, serve):
    demo = serve("--demo").ready()
    with opened(browser, demo.url, viewport=PHONE) as page:
        expect(page.locator("[data-lift=Clicks]")).to_contain_text("held out")
        page.get_by_role("heading", name="What is coming in").scroll_into_view_if_needed()
        demo.process.send_signal(signal.SIGSTOP)
        warning = page.get_by_text("The server is not answering")
        expect(warning).to_be_in_viewport()
        demo.process.send_signal(signal.SIGCONT)
        expect(warning).to_be_hidden()
        item = demo.client.get("/v1/summary/5").json()["example_item"]
        page.goto(f"{demo.url}#view=try&k=10&given={item}")
        expect(page.get_by_role("list", name="Picks")).to_contain_text(re.compile("with [A-Z]|popular"))


class BlankPage(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)


def test_a_page_on_another_origin_can_neither_read_nor_write(browser, client):
    attempts = """(url) => Promise.allSettled([
        fetch(url + "/v1/summary/5").then((response) => response.text()),
        fetch(url + "/v1/recommend", {method: "POST", mode: "no-cors", body: "{}"}),
    ]).then(([read]) => read.status)"""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as other, browser.new_page() as page:
        threading.Thread(target=other.serve_forever).start()
        try:
            page.goto(f"http://127.0.0.1:{other.server_port}/")
            assert page.evaluate(attempts, str(client.base_url)) == "rejected"
        finally:
            other.shutdown()
    assert client.metric('request_seconds_count{route="/v1/recommend",status="403"}') == 1
    assert client.metric("decisions_total") == 0
