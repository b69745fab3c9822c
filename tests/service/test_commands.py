"""`bandwood serve` and `bandwood export`, as a user runs them."""

import json
import os
import socket
import stat

import polars as pl
import pytest

from bandwood import BandwoodError, Recommender
from bandwood.context.encoder.frames import OBJECTS
from bandwood.logs import open_log
from bandwood.results import Receipt
from bandwood.service.startup import Start, resume
from bandwood.service.stores import open_store
from tests.service.servers import IDS, on_a_thread, run


def test_a_restart_keeps_open_decisions_and_applies_what_has_changed(serve, catalog, tmp_path):
    settings = {"BANDWOOD_POLICY": "uniform", "BANDWOOD_WAIT": "20m", "BANDWOOD_STORE": "shop.db"}
    first = serve(catalog, env=os.environ | settings).ready()
    decision, [item] = first.client.recommend()
    with pytest.raises(BandwoodError, match="Another server"):
        run("serve", "--store", tmp_path / "shop.db", "--port=0")
    first.stop()
    assert "Traceback" not in first.said and not (tmp_path / "shop.db-wal").exists()

    catalog.write_text("\n".join(["id", *IDS[1:], "new"]))
    second = serve(catalog, "--store=shop.db", "--wait=300").ready()
    assert "from log position 2" in second.said and "wait changed from 1200.0 to 300.0" in second.said
    assert second.client.reward(decision, item) == "recorded"
    assert set(second.client.recommend(k=50)[1]) == {*IDS[1:], "new"}
    assert second.client.model().wait == 300


def test_a_fitted_model_is_a_starting_point(serve, tmp_path):
    model = Recommender(IDS, policy="uniform", reward_range=(1, 5))
    model.learn([{}], ["p1"], [4])
    model.save(tmp_path / "shop.bandwood")
    assert serve("shop.bandwood").ready().client.ok("recommend")["items"][0]["score"] == 4


def test_what_cannot_be_squared_with_the_store_is_refused_naming_both(catalog, tmp_path):
    with on_a_thread(tmp_path / "log.db", catalog, seed=1):
        pass
    Recommender(IDS, policy="uniform").save(tmp_path / "other.bandwood")
    (tmp_path / "other.csv").write_text("id\np1\nx\n")
    for given, message in [
        (["--seed=2"], "seed=1.* to 2"),
        (["--policy=ucb1"], "Uniform.* to UCB1"),
        (["--reward-range", 0, 5], r"\(0.0, 1.0\).* to \(0.0, 5.0\)"),
        (["--id=sku"], "'id'.* to 'sku'"),
        (["--retention=5m"], "300 seconds.* 600 seconds"),
        ([tmp_path / "other.bandwood"], "not started from this"),
        ([tmp_path / "other.csv"], "lacks 19 of .* 20 items.*--force"),
    ]:
        with pytest.raises(BandwoodError, match=message):
            run("serve", "--store", tmp_path / "log.db", "--port=0", *given)


def test_mistakes_leave_no_store_behind(catalog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for given, message in [
            (["serve", "--port=0"], "Give a catalog"),
            (["serve", "typo.csv", "--port=0"], "typo.csv"),
            (["serve", catalog, "--holdout=5"], "such as 0.05"),
            (["serve", catalog, "--demo"], "its own catalog"),
            (["serve", catalog, f"--port={taken.getsockname()[1]}"], "another --port"),
            (["export"], "Check --store"),
            (["export", "-o", "log.xlsx"], ".parquet"),
        ]:
            with pytest.raises(BandwoodError, match=message):
                run(*given)
    assert list(tmp_path.iterdir()) == [catalog]


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_an_export_has_what_was_learned_and_reads_back(address, tmp_path, name):
    items = ["007", "=SUM(A1)", "'quoted", "NA"]
    with on_a_thread(address, items) as client:
        _, shown = client.recommend(
            id="@first", k=3, exclude=["NA"], context={"device": "Käse", "basket": 2.5}
        )
        client.reward("@first", shown[1], 0.2)
        client.ok("finish", decision="@first", rewards={shown[1]: 0.1, shown[2]: 1})
        client.ok("finish", decision=client.recommend(id="second", among=["NA"], context={"basket": 1})[0])
        client.ok("finish", decision=client.recommend(among=[])[0])
        client.ok("discard", decision=client.recommend()[0])
        client.recommend()
        said = run("export", "--store", address, "-o", tmp_path / name).stderr
    assert "4 rows of 2 decisions" in said and "still open to rewards: 1." in said
    [batch] = open_log(tmp_path / name).batches()
    assert batch.items.to_list() == [*shown, "NA"] and batch.rewards.tolist() == [0, 0.2, 1, 0]
    assert batch.probabilities.tolist() == pytest.approx([1 / 3, 1 / 2, 1, 1])
    assert batch.positions.tolist() == [0, 1, 2, 0]
    assert [json.loads(context)["basket"] for context in batch.contexts[OBJECTS]] == [2.5] * 3 + [1]
    assert batch.extras["decision_id"].to_list() == ["@first"] * 3 + ["second"]
    assert json.loads(batch.extras["exclude"][0]) == json.loads(batch.extras["among"][3]) == ["NA"]
    if name == "log.csv":
        cells = pl.read_csv(tmp_path / name, infer_schema=False).rows()
        assert not any(cell.startswith(("=", "@")) for row in cells for cell in row if cell)


def test_an_unrated_item_is_exported_without_a_reward_and_the_model_can_be_exported(tmp_path):
    with on_a_thread(tmp_path / "log.db", unrewarded="ignore", reward_range=(1, 5)) as client:
        run("export", tmp_path / "log.db", "-o", tmp_path / "empty.parquet")
        decision, shown = client.recommend(k=2)
        client.ok("finish", decision=decision, rewards={shown[1]: 4})
        run("export", tmp_path / "log.db", "-o", tmp_path / "log.parquet")
        run("export", tmp_path / "log.db", "-o", tmp_path / "shop.bandwood")
    rows = pl.read_parquet(tmp_path / "log.parquet")
    assert rows["reward"].to_list() == [None, 4] and pl.read_parquet(tmp_path / "empty.parquet").equals(
        rows[:0]
    )
    assert Recommender.load(tmp_path / "shop.bandwood").recommend().scores == [4]


def test_a_model_that_was_exported_over_the_starting_one_still_starts_its_store(tmp_path):
    model, log = tmp_path / "shop.bandwood", tmp_path / "log.db"
    with on_a_thread(log) as client:
        client.ok("finish", decision=client.recommend()[0])
    run("export", log, "-o", model)
    with open_store(str(log)) as store:
        assert resume(Start(model), store).recommender.events_learned == 1
        Recommender.load(model).save(model)  # it may have learned more, which the store would lose
        with pytest.raises(BandwoodError, match="not started from this"):
            resume(Start(model), store)


def test_an_export_has_requests_events_and_what_each_list_earned(tmp_path):
    items = [{"id": item, "price": number} for number, item in enumerate(IDS)]
    asked = {"given": ["p0"], "where": {"price": {"$lt": 3}}, "pin": {"p2": 0}, "exclude_seen": ["cart"]}
    with on_a_thread(tmp_path / "log.db", items) as client:
        decision, shown = client.recommend(k=2, user="cookie", placement="home", **asked)
        client.observe("cookie", "p1")
        assert client.decision(decision)["rewards"] == {"p1": 1}
        client.ok("flush")
        assert client.decision(decision)["rewards"] == {"p1": 1}
        client.ok("merge", old="cookie", new="=ann")
        for _ in range(2):
            client.observe("=ann", "p1", kind="purchase", order="7", value=12.5)
        for name in ("log.parquet", "log.csv", "shop.bandwood"):
            run("export", tmp_path / "log.db", "-o", tmp_path / name)
    rows = pl.read_parquet(tmp_path / "log.parquet")
    assert shown == ["p2", "p1"] and rows["reward", "purchases", "revenue"].rows() == [
        (0, 0, 0),
        (1, 1, 12.5),
    ]
    assert rows["user_id", "placement"].row(0) == ("=ann", "home")
    assert {name: json.loads(rows[name][0]) for name in asked} == asked
    assert pl.read_csv(tmp_path / "log.events.csv")["user"].to_list() == ["'=ann"] * 3
    for name in ("log.events.parquet", "log.events.csv"):
        model = Recommender(IDS, policy="uniform")
        assert model.observe(tmp_path / name) == Receipt(2, 1, 0) and len(model.behaviour.seen("=ann")) == 1
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir() if "lock" not in path.name} == {
        0o600
    }


def test_the_forms_that_the_help_shows_are_accepted(catalog, tmp_path):
    assert "--reward-range LOW HIGH" in run("serve", "--help").stdout
    given = ["--reward-range", 1, 5, "--objective=revenue", "--window=3d", "--store", tmp_path / "log.db"]
    with pytest.raises(BandwoodError, match="retention of 1 seconds"):  # the last check before serving
        run("serve", catalog, *given, "--port=0", "--retention=1")
