"""Recommendations and feedback over HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from bandwood.service.writing import committer
from tests.service.servers import IDS, eventually, on_a_thread

ODD_IDS = [
    "7",
    "007",
    "7.0",
    "1e3",
    "NA",
    "null",
    "9007199254740993",
    "a/b",
    "Käse",
    "//a// ",
    "50%25",
    "remove",
]
ITEMS = [{"id": f"p{n}", "category": f"Home > {'Kitchen' if n < 5 else 'Garden'}"} for n in range(20)]


def position(client):
    return client.service.store.read(0).head


def test_every_field_is_optional(client):
    for body in (b"", b"{}", b'{"context": null, "exclude": null}'):
        answer = client.post("/v1/recommend", content=body).json()
        assert answer.keys() == {"id", "items"}
        assert answer["items"] == [{"id": answer["items"][0]["id"], "probability": 1 / 20, "score": 0.0}]


def test_filters_apply_and_probabilities_are_over_what_is_allowed(tmp_path):
    with on_a_thread(tmp_path / "log.db", ITEMS) as client:
        items = client.ok("recommend", k=3, category="Home > Kitchen")["items"]
        assert [item["probability"] for item in items] == pytest.approx([1 / 5, 1 / 4, 1 / 3])
        assert {item["id"] for item in items} < set(IDS[:5])
        assert client.recommend(k=5, among=["p1", "p2"], exclude=["p2", "unknown"])[1] == ["p1"]
        assert client.recommend(k=5, among=[])[1] == []
        assert "Kitchen" in client.call("recommend", category="Kitchen").json()["error"]


def test_odd_ids_stay_distinct_and_unchanged(address):
    with on_a_thread(address, ODD_IDS) as client:
        for odd in ODD_IDS:
            decision, items = client.recommend(id=odd, k=20)
            assert (decision, sorted(items)) == (odd, sorted(ODD_IDS))
            assert client.reward(odd, odd) == "recorded"
            assert client.decision(quote(odd, safe=""))["rewards"] == {odd: 1}
        assert client.recommend(among=[9007199254740993])[1] == ["9007199254740993"]
        assert client.get(f"{client.base_url}//v1/decisions/a/b").json()["id"] == "a/b"
        assert client.get("/v1/decisions/a%00b").status_code == 404


def test_a_repeated_id_gets_the_stored_answer_or_a_conflict(client):
    first = client.ok("recommend", id="visit", k=5, context={"a": 1, "b": 2})
    client.ok("finish", decision="visit")
    assert client.ok("recommend", id="visit", k=5, context={"b": 2, "a": 1}) == first
    assert client.call("recommend", id="visit", k=5, context={"a": 1, "b": 3}).status_code == 409
    assert client.call("recommend", id="visit", k=4, context={"a": 1, "b": 2}).status_code == 409
    assert client.metric("decisions_total") == 1


@pytest.mark.parametrize(
    ("values", "second"), [((0.2, 1), "recorded"), ((1, 0.2), "duplicate"), ((1, 1), "duplicate")]
)
def test_the_highest_reward_is_learned_once(client, values, second):
    decision, [item] = client.recommend()
    assert [client.reward(decision, item, value) for value in values] == ["recorded", second]
    assert client.ok("finish", decision=decision) == {"status": "learned"}
    client.until_learned(1)
    assert client.model().learner.state() == {"events": 1, "total": 1.0}


def test_late_unknown_and_unshown_rewards_get_three_answers_and_change_nothing(client):
    decision, [item] = client.recommend(exclude=["p0"])
    client.ok("finish", decision=decision, rewards={item: 0.3})
    before = position(client)
    assert client.reward(decision, item) == "late"
    assert client.call("reward", decision="unknown", item=item).status_code == 404
    assert client.call("reward", decision=decision, item="p0").status_code == 422
    assert (
        client.ok("finish", decision=decision)
        == client.ok("discard", decision=decision)
        == {"status": "late"}
    )
    assert position(client) == before + 1  # the late reward, which the dashboard counts
    assert client.metric("late_rewards_total") == 1
    assert client.decision(decision)["rewards"] == {item: 0.3}


def test_silence_becomes_a_zero_when_the_wait_passes(tmp_path):
    with on_a_thread(tmp_path / "log.db", wait=3) as client:
        for number in range(100):
            decision, [item] = client.recommend()
            if number % 10 == 0:
                assert client.reward(decision, item) == "recorded"
        client.until_learned(100)
        assert client.model().learner.state() == {"events": 100, "total": 10.0}
        assert client.decision(decision)["status"] == "learned" and client.metric("open_decisions") == 0


def test_a_discarded_decision_teaches_nothing(client):
    decision, [item] = client.recommend(context={"device": "phone"}, exclude=[3])
    stored = client.decision(decision)
    assert (stored["status"], stored["request"]) == (
        "open",
        {"context": {"device": "phone"}, "exclude": ["3"]},
    )
    client.reward(decision, item)
    assert client.ok("discard", decision=decision) == {"status": "discarded"}
    eventually(lambda: client.metric("log_position") == position(client))
    assert client.decision(decision)["status"] == "discarded"
    assert client.metric("events_learned") == client.metric("open_decisions") == 0


def test_past_the_cap_the_oldest_finish_early_and_the_log_knows(tmp_path, caplog):
    with on_a_thread(tmp_path / "log.db", max_pending=3) as client:
        made = [client.recommend() for _ in range(5)]
        client.until_learned(2)
        assert [client.reward(decision, item) for decision, [item] in made] == ["late"] * 2 + ["recorded"] * 3
        assert client.metric("finished_early_total") == 2 and "--max-pending" in caplog.text


BAD = [
    ("recommend", '{"context": {"basket": Infinity}}', "basket"),
    ("recommend", '{"context": {"basket": 1e999}}', "basket"),
    ("recommend", '{"context": {"a": "\\ud800", "b": NaN}}', "not valid"),
    ("recommend", '{"context": ' + '{"a":' * 20 + "1" + "}" * 21, "nested"),
    ("recommend", '{"context": ' + '{"a":' * 50_000 + "1" + "}" * 50_001, "nested"),
    ("recommend", '{"context": {"a": -' + "9" * 4300 + "}}", "not valid"),
    ("recommend", '{"k": "5"}', "k"),
    ("recommend", '{"exlude": ["p1"]}', "exlude"),
    ("recommend", '{"exclude": "p1"}', "exclude"),
    ("recommend", '{"k": 1001}', "1000"),
    ("recommend", '{"id": "a\\u0000"}', "id"),
    ("recommend", "{'k': 1}", "not valid"),
    ("recommend", b'{"id": "\xff"}', "not valid"),
    ("reward", '{"decision": "d", "item": "p1", "value": NaN}', "value"),
    (
        "reward",
        '{"decision": "d", "item": "p1", "value": 2}',
        r"(0, 1). Scale it, or start a new store with a wider --reward-range",
    ),
    ("finish", '{"decision": "d", "rewards": {"p1": 1, "p2": -Infinity}}', "p2"),
    ("finish", '{"decision": "d", "rewards": {"p1": 1, "p3": 1}}', "p3"),
    ("reward", '{"decision": "d", "item": "p1", "value": 1' + "0" * 400 + "}", "value"),
    ("items", '{"items": [{"id": "new", "a": ' + "[" * 900 + "]" * 900 + "}]}", "nested"),
    ("items", "id,title\nnew,Kettle", "Content-Type"),
    ("items", '{"items": [{"id": "new"}], "itmes": []}', "itmes"),
    ("events", '{"events": [{"item": "p1"}, {"item": "p2", "tiem": 5}]}', "Event 2"),
    ("events/import", "", "The body: "),
    ("merge", '{"old": "", "new": "ann"}', "user"),
    ("settings", '{"wait": -1}', "wait"),
    ("choose", json.dumps({"user": ["ann"] * 1001, "k": 1000}), "1,000,000 slots"),
    ("items", '{"items": "items.csv"}', "items"),
    ("items", '{"items": [{"id": "new"}, {"title": "no id"}]}', "id"),
]


def test_bad_input_is_refused_by_name_and_changes_nothing(client):
    client.recommend(id="d", k=2, among=["p1", "p2"])
    before = position(client)
    for route, body, named in BAD:
        response = client.post(f"/v1/{route}", content=body)
        assert response.status_code == 422 and named in response.json()["error"], (body[:60], response.text)
    assert position(client) == before


def test_nan_in_a_context_is_a_missing_value_also_on_a_retry(client):
    body = json.dumps({"id": "d", "context": {"basket": float("nan")}})
    first, again = (client.post("/v1/recommend", content=body) for _ in range(2))
    assert first.status_code == 200 and first.json() == again.json()
    assert client.decision("d")["request"] == {"context": {"basket": None}}


def test_large_bodies_and_a_full_queue_are_turned_away(client, monkeypatch):
    assert client.post("/v1/recommend", content=b" " * (2**20 + 1)).status_code == 413
    assert client.post("/v1/recommend", content=iter([b" " * 2**19] * 3)).status_code == 413
    monkeypatch.setattr(committer, "MOST_WAITING", 0)
    refused = client.call("recommend")
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")


def test_concurrent_requests_share_a_commit_but_not_each_others_faults(client):
    bodies = [
        {"id": "twice"},
        {"id": "twice"},
        {"context": {"a": [[1]]}},
        *({"among": [item]} for item in IDS),
        {},
    ]
    waiting = client.service.committer._waiting
    with ThreadPoolExecutor(len(bodies) + 1) as pool:
        with client.service.store.locked():
            pool.submit(client.recommend)
            eventually(lambda: client.service.committer._committing)
            calls = [pool.submit(client.call, "recommend", **body) for body in bodies]
            eventually(lambda: len(waiting) == len(bodies))
            assert not any(call.done() for call in calls)
        first, second, bad, *filtered, plain = (call.result() for call in calls)
    assert first.json() == second.json() and (bad.status_code, plain.status_code) == (422, 200)
    assert [answer.json()["items"][0]["id"] for answer in filtered] == IDS
    assert client.metric("commit_seconds_count") == 3  # with the one at start-up


def test_catalog_changes_hold_from_the_answer_on_and_after_a_restart(tmp_path):
    def served(client):
        return set(client.recommend(k=100)[1])

    with on_a_thread(tmp_path / "log.db", ["a", "b", "c"]) as client:
        decision, _ = client.recommend(k=3)
        assert client.ok("items", items=[{"id": "d", "title": "New"}]) == {"items": 4, "available": 4}
        client.ok("items/remove", ids=["a", "unknown"])
        assert client.ok("items/availability", ids=["b"], available=False) == {"items": 3, "available": 2}
        assert client.reward(decision, "a") == "recorded"
        client.ok("finish", decision=decision)
        assert served(client) == {"c", "d"}
    with on_a_thread(tmp_path / "log.db") as client:
        assert served(client) == {"c", "d"}
        export = "ID;Title\r\nd;Käse\r\n007;Tee\r\n".encode("cp1252")
        as_csv = {"content": export, "headers": {"content-type": "text/csv"}}
        assert "force" in client.put("/v1/items", **as_csv).json()["error"]
        assert client.put("/v1/items?force=maybe", **as_csv).status_code == 422
        assert served(client) == {"c", "d"}
        assert client.put("/v1/items?force=true", **as_csv).status_code == 200
        assert served(client) == {"d", "007"}
        assert client.put("/v1/items", json={"items": []}).status_code == 422
        assert client.put("/v1/items", json={"items": ["e"], "force": True}).json()["items"] == 1


def test_explaining_opens_no_decision_and_leaves_the_model_alone(client):
    before = client.get("/v1/model").content
    [pick] = client.ok("explain", context={"a": 1}, among=["p3"])["items"]
    assert (pick["id"], pick["probability"], pick["score"]) == ("p3", 1, sum(pick["parts"].values()))
    assert client.get("/v1/model").content == before and position(client) == 1


def test_health_metrics_and_wrong_routes(client):
    client.recommend()
    assert client.get("/healthz").status_code == client.head("/readyz").status_code == 200
    assert client.metric('request_seconds_count{route="/v1/recommend",status="200"}') == 1
    assert client.metric("replica_lag_seconds") >= 0
    assert client.get("/v2/recommend").status_code == 404
    wrong = client.get("/v1/items")
    assert (wrong.status_code, wrong.headers["allow"]) == (405, "POST, PUT")
