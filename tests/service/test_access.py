"""Keys, and other sites' pages."""

import pytest

from bandwood.errors import BandwoodError
from bandwood.service.http.access import keys_for
from bandwood.service.settings import ServiceSettings
from tests.service.servers import on_a_thread

CLIENT, ADMIN = "client-key-0123456789", "admin-key-0123456789"
PUBLIC = {"/healthz", "/readyz", "/openapi.json"}
FOR_CLIENTS = {
    "/v1/recommend",
    "/v1/reward",
    "/v1/finish",
    "/v1/discard",
    "/v1/events",
    "/v1/merge",
    "/metrics",
}


@pytest.fixture
def keyed(tmp_path):
    with on_a_thread(
        tmp_path / "log.db", settings=ServiceSettings(keys=keys_for("127.0.0.1", CLIENT, ADMIN))
    ) as client:
        yield client


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_any_address_but_loopback_needs_keys(host):
    with pytest.raises(BandwoodError, match="BANDWOOD_CLIENT_KEY and BANDWOOD_ADMIN_KEY"):
        keys_for(host, None, None)
    assert keys_for(host, CLIENT, ADMIN)


@pytest.mark.parametrize("keys", [(CLIENT, None), (None, ADMIN), (ADMIN, ADMIN), ("short", ADMIN), ("", "")])
def test_half_set_or_weak_keys_are_refused_even_on_loopback(keys):
    with pytest.raises(BandwoodError):
        keys_for("127.0.0.1", *keys)


def test_each_key_opens_its_own_routes_and_no_others(keyed):
    def admitted(key):
        headers = {"authorization": f"Bearer {key}"} if key else {}
        answers = [(path, keyed.request(method, path, headers=headers)) for method, path in keyed.routes()]
        return {path for path, answer in answers if answer.status_code not in (401, 403)}

    assert admitted(None) == admitted(ADMIN[:-1]) == PUBLIC
    assert admitted(CLIENT) == PUBLIC | FOR_CLIENTS
    assert admitted(ADMIN) == {path for _, path in keyed.routes()}


def test_the_client_key_learns_only_of_the_columns_that_are_open_to_it(tmp_path):
    items = [
        {"id": n, "Name": f"Mug {n}", "price": 9 + n, "cost": 2 + n, "stock": n, "brand": "Acme"}
        for n in range(3)
    ]
    settings = ServiceSettings(keys=keys_for("127.0.0.1", CLIENT, ADMIN), client_fields=("Stock",))
    with on_a_thread(tmp_path / "log.db", items, settings=settings) as server:

        def ask(key, **body):
            return server.post("/v1/recommend", json=body, headers={"authorization": f"Bearer {key}"})

        where = {"price": {"$lt": 11}, "stock": {"$gt": 0}, "brand": {"$in": ["Acme"]}}
        [pick] = ask(CLIENT, k=3, where=where, fields=["title", "price", "image", "stock"]).json()["items"]
        assert pick["fields"] == {"title": "Mug 1", "price": 10, "image": None, "stock": 1}
        for body in [
            {"fields": ["title", "cost"]},
            {"fields": ["brand"]},
            {"where": {"cost": {"$lt": 3}}},
            {"where": {"cost": "3"}},
            {"where": {"$or": [{"price": 1}, {"$and": [{"COST": {"$in": [2, 3]}}]}]}},
            {"boost": [{"where": {"cost": 3}, "by": 1000}]},
        ]:
            refused = ask(CLIENT, id="refused", **body)
            assert refused.status_code == 403 and "--client-field" in refused.json()["error"]
            assert ask(ADMIN, **body).status_code == 200
        assert ask(CLIENT, where={"brand": {"$lt": "B"}}).status_code == 403
        assert ask(CLIENT, id="refused").status_code == 200


def test_a_browser_gives_the_admin_key_as_a_password_but_not_for_another_site(keyed):
    assert keyed.get("/").headers["www-authenticate"].startswith("Basic")
    assert keyed.get("/", headers={"authorization": "Basic %%%"}).status_code == 401
    asked_again = keyed.get("/", auth=("anyone", CLIENT))
    assert asked_again.status_code == 401 and asked_again.headers["www-authenticate"].startswith("Basic")
    assert keyed.get("/", headers={"authorization": f"Bearer {CLIENT}"}).status_code == 403
    assert keyed.get("/", auth=("anyone", ADMIN), headers={"host": "recs.example"}).status_code == 200
    forged = keyed.post(
        "/v1/items/remove", auth=("", ADMIN), json={"ids": ["p1"]}, headers={"origin": "null"}
    )
    assert forged.status_code == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null", "authorization": "Bearer anything"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {"host": "rebound.example:8000", "sec-fetch-site": "same-origin"},
        {"host": "127.0.0.1.example"},
    ],
)
def test_a_keyless_server_refuses_other_origins_and_other_names(client, headers):
    for method, path in client.routes():
        assert client.request(method, path, headers=headers).status_code == 403


def test_a_keyless_server_admits_its_own_page_and_a_link_to_it(client):
    for host in ("localhost:9000", "[::1]:9000", "127.0.0.1"):
        assert (
            client.post("/v1/recommend", headers={"host": host, "origin": f"http://{host}"}).status_code
            == 200
        )
    assert (
        client.get("/", headers={"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}).status_code
        == 200
    )
    assert (
        client.get("/", headers={"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"}).status_code
        == 403
    )
