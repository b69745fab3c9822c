"""`fit --events`, and the commands that use what it learned."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from bandwood import Recommender
from tests.cli.running import bandwood, succeeding

EXAMPLES = Path(__file__).parents[2] / "examples"
PRODUCTS, ORDERS, MODEL = EXAMPLES / "products.csv", EXAMPLES / "orders.csv", "shop.bandwood"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    path = tmp_path_factory.mktemp("fitted") / MODEL
    succeeding("fit", PRODUCTS, "--events", ORDERS, "-o", path, "--seed", 0)
    return path.read_bytes()


@pytest.fixture(autouse=True)
def folder(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    Path(MODEL).write_bytes(fitted)


def fit(*arguments):
    return json.loads(succeeding("fit", *arguments, "--json").output)


def recommended(*options):
    return json.loads(succeeding("recommend", MODEL, "--json", *options).output)


def test_orders_alone_give_the_catalog_and_what_goes_together():
    summary = fit("--events", ORDERS, "-o", MODEL, "--seed", 0)
    assert summary["items"] == 24
    assert summary["left_out"] == {"Postage, fee and discount lines": ORDERS.read_text().count(",POST,")}
    answer = recommended("--given", "O03", "-k", 2)
    assert sorted(answer["titles"]) == ["Saucepan with lid, steel", "Steel water bottle"]
    assert answer["reasons"][0] == ["often bought with Gas camping stove"]


def test_a_later_export_adds_its_new_items_and_only_its_new_events():
    Path("monday.csv").write_text("user,item,time\nu,a,10\nu,b,20\n")
    Path("tuesday.csv").write_text("user,item,time\nu,b,20\nu,c,30\n")
    fit("--events", "monday.csv", "-o", MODEL)
    summary = fit(MODEL, "--events", "tuesday.csv")
    assert (summary["items"], summary["observed"], summary["duplicate_events"]) == (3, 1, 1)


def test_variants_count_as_their_products_and_unknown_items_are_reported():
    Path("items.csv").write_text("Handle,Title,Variant SKU\ncap,Cap,CAP-S\ncap,,CAP-L\nbag,Bag,BAG\n")
    Path("orders.csv").write_text("Name,Email,Lineitem sku\n#1,a@example.org,CAP-L\n#1,,OLD\n")
    messages = succeeding("fit", "items.csv", "--events", "orders.csv", "-o", MODEL).messages
    assert "not in the catalog, left out: 1 (items: 1, such as 'OLD')" in messages
    assert recommended("--user", "a@example.org", "--exclude-seen", "all")["items"] == ["bag"]


@pytest.mark.parametrize(
    "text",
    [
        "user,sku\nu,K01\n",
        "user,sku,click\nu,K01,1\n",
        "order_id,customer_id,sku,revenue\n1,u,K01,59\n2,v,K02,34.5\n",
        "Name,Email,Lineitem sku\n#1,u,K01\n",
    ],
)
def test_a_log_of_positives_is_learned_as_behaviour(text):
    Path("log.csv").write_text(text)
    assert "learned as behaviour" in succeeding("fit", PRODUCTS, "--log", "log.csv", "-o", MODEL).messages
    assert recommended("--user", "u", "--exclude-seen", "all", "--among", "K01,K02")["items"] == ["K02"]


def test_ratings_teach_the_policy_and_give_personal_lists():
    rng = np.random.default_rng(0)
    users, films = np.nonzero(rng.random((120, 30)) < 0.5)
    ratings = pl.DataFrame(
        {"userId": users, "movieId": films, "rating": np.where(users % 2 == films % 2, 5, 2)}
    )
    ratings = ratings.with_columns(time=pl.lit("Weekend"), event=pl.lit("birthday"))
    ratings.with_columns(timestamp=10**9 + 3600 * rng.permutation(len(users))).write_csv("ratings.csv")
    summary = fit("--log", "ratings.csv", "-o", MODEL, "--seed", 0, "--user", "userId")
    assert (summary["learned"], summary["observed"]) == (len(users), (ratings["rating"] == 5).sum())
    for user in (0, 1):
        assert {int(film) % 2 for film in recommended("--user", user, "-k", 3)["items"]} == {user}


@pytest.mark.parametrize("option", ["--events", "--log"])
def test_impressions_and_clicks_teach_what_suits_each_device(option):
    rng, rows = np.random.default_rng(0), []
    for visit in range(2000):
        device, item = rng.choice(["phone", "desktop"]), rng.choice(["K01", "O01", "G01", "G02"])
        is_clicked = rng.random() < (0.5 if item == {"phone": "K01", "desktop": "O01"}[device] else 0.1)
        for delay, kind in enumerate(["view_item_list", "select_item"][: 1 + is_clicked]):
            rows.append(
                {
                    "user_id": visit,
                    "sku": item,
                    "time": 10**9 + 9 * visit + delay,
                    "event": kind,
                    "device": device,
                }
            )
    pl.DataFrame(rows).write_csv("events.csv")
    assert fit(PRODUCTS, option, "events.csv", "-o", MODEL, "--seed", 0)["events_learned"] == 2000
    assert fit(MODEL, option, "events.csv")["events_learned"] == 2000
    for device, best in [("phone", "K01"), ("desktop", "O01")]:
        assert recommended("--context", f"device={device}", "--among", "K01,O01,G01,G02")["items"][0] == best


def test_a_click_log_given_as_events_is_learned_in_both_ways():
    Path("log.csv").write_text("user,sku,click\nu,K01,1\nu,K02,0\nv,K02,0\n")
    summary = fit(PRODUCTS, "--events", "log.csv", "-o", MODEL)
    assert (summary["learned"], summary["observed"]) == (3, 1)


def test_recommend_takes_rules():
    cheap = recommended("--where", '{"price": {"$lt": 5}}', "--fields", "price", "--placement", "home")
    assert sorted(row["price"] for row in cheap["fields"]) == [2.8, 2.9, 3.2]
    assert len(recommended("--category", "Garden > Seeds", "--category", "Kitchen", "-k", 30)["items"]) == 12
    pinned = recommended("--given", "O01", "--pin", "G04=1")
    assert (pinned["items"][1], pinned["probabilities"][1]) == ("G04", 1)
    boost = '{"where": {"price": 35}, "by": 10000}'
    assert recommended("--given", "O01", "--boost", boost)["items"][0] == "G04"
    table = succeeding("recommend", MODEL, "--given", "O01,nothing", "--user", "nobody", "--fields", "url")
    assert "https://shop.example/o02" in table.output and "often bought with Two-person tent" in table.output
    assert "'nothing' is not in the catalog" in table.messages and "'nobody'" in table.messages


def test_users_are_merged_and_erased():
    def seen(user):
        return set(Recommender.load(MODEL).behaviour.seen(user))

    first, second = seen("C575"), seen("C218")
    succeeding("users", MODEL, "--merge", "C575", "C218")
    assert first and second and seen("C218") == first | second
    succeeding("users", MODEL, "--forget", "C218")
    assert not seen("C218") and not seen("C575")


def test_only_force_lets_a_short_export_remove_most_items():
    pl.read_csv(PRODUCTS).head(2).write_csv("cut.csv")
    assert "force" in bandwood("fit", "cut.csv", "--model", MODEL).messages
    assert fit("cut.csv", "--model", MODEL, "--force")["items"] == 2


def test_the_objective_can_be_changed():
    fit(MODEL, "--objective", "revenue")
    assert Recommender.load(MODEL).settings.objective == "revenue"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", MODEL, "--events", "others.csv"], "None of the events' items ('x')"),
        (["fit", MODEL, "--events", ORDERS, "--user", "buyer"], "no column 'buyer' for --user"),
        (["fit", MODEL, "--events", ORDERS, "--events", "late.csv"], "late.csv: Row 2 has 'soon'"),
        (["fit", MODEL, "--events", ORDERS, "--reward", "price"], "Add --log"),
        (["fit", PRODUCTS, "-o", MODEL, "--user", "customer_id"], "Add --events"),
        (["fit", MODEL, "--log", "unnamed.csv"], "If 'engaged' is one"),
        (["fit", MODEL, "--objective", "fame"], "clicks, purchases, revenue"),
        (["recommend", MODEL, "--where", "price<5"], "--where takes JSON"),
        (["recommend", MODEL, "--pin", "K01"], "ID=SLOT"),
        (["recommend", MODEL, "--exclude-seen", "purchase"], "--user"),
        (["users", MODEL], "--forget"),
        (["backtest", "others.csv"], "Nothing can be asked"),
        (["backtest", ORDERS, "--share", 1], "between 0 and 1"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(arguments, message, fitted):
    Path("unnamed.csv").write_text("user,sku,engaged\nu,K01,0\nu,K02,1\n")
    Path("others.csv").write_text("item\nx\n")
    Path("late.csv").write_text("item,time\nK01,5\nK02,soon\nK02,6\n")
    result = bandwood(*arguments)
    assert result.status == 2 and message in result.messages.splitlines()[-1]
    assert Path(MODEL).read_bytes() == fitted


def test_output_survives_an_encoding_with_few_characters():
    Recommender([{"id": "tea", "title": "Käse 茶"}]).save(MODEL)
    command, narrow = [sys.executable, "-m", "bandwood", "recommend", MODEL], {"PYTHONIOENCODING": "cp1252"}
    output = subprocess.run(command, capture_output=True, check=True, env=os.environ | narrow).stdout
    assert "Käse \\u8336" in output.decode("cp1252")


def test_totals_given_as_events_are_learned_as_showings():
    Path("totals.csv").write_text("sku,impressions,clicks\nK01,200,40\nK02,900,45\n")
    summary = fit(PRODUCTS, "--events", "totals.csv", "-o", MODEL)
    assert (summary["learned"], summary["observed"]) == (1100, 0)


def test_a_new_model_also_learns_the_events_that_were_exported_beside_its_log():
    Path("log.csv").write_text("sku,click\nK01,1\nK02,0\n")
    for lines, observed in ("", 0), ("u,K01\n", 1):
        Path("log.events.csv").write_text("user,item\n" + lines)
        assert fit(PRODUCTS, "--log", "log.csv", "-o", MODEL)["observed"] == observed
    assert fit(MODEL, "--log", "log.csv")["observed"] == 0


def test_options_that_the_files_leave_without_effect_are_refused():
    Path("log.csv").write_text("user,sku,click\nu,K01,1\nu,K02,0\n")
    assert "give it to --events" in bandwood("fit", MODEL, "--log", "log.csv", "--user", "user").messages
    misspelt = bandwood("fit", PRODUCTS, "--log", ORDERS, "--kind", "zpi=label", "-o", MODEL)
    assert "--kind names 'zpi'" in misspelt.messages


def test_an_order_file_is_not_taken_for_the_catalog(tmp_path):
    orders = Path(__file__).parents[2] / "examples/orders.csv"
    done = bandwood("fit", orders, "-o", tmp_path / "new.bandwood")
    assert done.status == 2 and "Give it to --events" in done.messages
    assert not (tmp_path / "new.bandwood").exists()


def test_an_empty_list_and_mistyped_ids_are_explained(tmp_path):
    Recommender(["a", "b"]).save(model := tmp_path / "new.bandwood")
    said = succeeding("recommend", model, "--among", "A", "--exclude", "b,c", "--pin", "d=0").messages
    assert all(
        text in said
        for text in ["--among item 'A'", "--exclude item 'c'", "--pin item 'd'", "No available item"]
    )
