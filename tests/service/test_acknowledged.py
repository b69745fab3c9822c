"""Whatever the service acknowledges can be replayed, snapshotted, exported and fitted."""

import json
import random

from bandwood import Recommender
from bandwood.logs import open_log, warm_start
from bandwood.recommender.engine import Engine
from bandwood.service.export import export_log
from bandwood.service.state.replica import Replica
from bandwood.storage import model_file
from tests.service.servers import IDS, on_a_thread
from tests.service.traffic import replayed_from_the_start

ITEMS = [{"id": item, "price": number, "category": "ab"[number % 2]} for number, item in enumerate(IDS)]
# As JSON, since Python's own writer refuses some of them.
NUMBERS = ["0", "1", "-1", "0.5", "-0.0", "1e308", "-1e308", "1e-320", "1e999", "NaN", "-Infinity"]
NUMBERS += [str(2**63), str(-(2**63) - 1), str(2**64), "9" * 400, "9" * 4300, "-" + "9" * 4300]
TEXTS = [
    "",
    " ",
    "*",
    "^a$",
    "a.b",
    "\0",
    "a\nb",
    "\r",
    "\ud800",
    "€😀",
    "=1+1",
    "'",
    '"',
    "NA",
    "007",
    "x" * 300,
]
TEXTS = [json.dumps(text) for text in TEXTS]


class Bodies(random.Random):
    """Mostly what a shop would send, with something odd in a few places."""

    def anything(self, depth=0):
        if depth < 9 and self.random() < 0.25:
            inner = [self.anything(depth + 1) for _ in range(self.randrange(3))]
            return self.choice(
                [self.array(inner), "{" + ",".join(f"{self.choice(TEXTS)}:{each}" for each in inner) + "}"]
            )
        return self.choice([*NUMBERS, *TEXTS, "null", "true"])

    def either(self, usual):
        return self.anything() if self.random() < 0.15 else usual

    def array(self, members):
        return "[" + ",".join(members) + "]"

    def object(self, share=1.0, **members):
        kept = (f'"{name}":{self.either(value)}' for name, value in members.items() if self.random() < share)
        return "{" + ",".join(kept) + "}"

    def item(self):
        return self.either(f'"{self.choice(IDS[:5])}"')

    def user(self):
        return self.choice(['"ann"', '"bob"', *self.sample(TEXTS, 2)])

    def call(self, decision, item):
        where = self.object(price=self.object(**{"$lt": self.choice(NUMBERS)}))
        event = self.object(
            0.8,
            user=self.user(),
            kind=self.choice(['"purchase"', '"refund"', '"view"']),
            time=self.choice(NUMBERS[:2] + ["null"] * 4),
            order=self.choice(TEXTS),
            value=self.choice(NUMBERS[:7]),
            item=self.item(),
        )
        recommend = self.object(
            0.3,
            context="{" + f'{self.choice(TEXTS)}:{self.anything()},"basket":{self.anything()}' + "}",
            k="3",
            id=self.choice(TEXTS),
            user=self.user(),
            placement=self.choice(TEXTS),
            given=self.array([self.item()]),
            where=where,
            boost=self.array([self.object(where=where, by="2")]),
            pin=self.object(p1="0"),
            exclude=self.array([self.item()]),
        )
        return self.choice(
            [
                *[("recommend", recommend), ("recommend", '{"context":{"basket":' + self.anything() + "}}")]
                * 3,
                *[("events", self.object(events=self.array([event])))] * 4,
                ("reward", self.object(decision=decision, item=item, value="1")),
                ("finish", self.object(decision=decision)),
                ("merge", self.object(old=self.user(), new=self.user())),
                (
                    "items",
                    self.object(
                        items=self.array([self.object(id=self.choice(TEXTS), price=self.anything())])
                    ),
                ),
                ("settings", self.object(0.3, window=self.choice(NUMBERS), per_cluster=self.choice(NUMBERS))),
            ]
        )


def test_whatever_is_acknowledged_can_be_replayed_snapshotted_exported_and_fitted(address, tmp_path):
    bodies, decision, item, slots = Bodies("://" in address), '"none"', '"p1"', {}
    with on_a_thread(address, ITEMS, policy="adaptive", seed=0) as client:
        for _ in range(300):
            route, body = bodies.call(decision, item)
            response = client.post(f"/v1/{route}", content=body)
            assert response.status_code in (200, 404, 409, 422), (route, body[:500], response.text)
            if route == "recommend" and (picks := response.json().get("items")):
                decision, item = json.dumps(response.json()["id"]), json.dumps(picks[0]["id"])
                slots[decision] = len(picks)
        client.ok("flush")
        store, served = client.service.store, client.get("/v1/model").content
        assert client.metric("records_set_aside") == 0 and served == replayed_from_the_start(store)
        again = Replica.from_bytes(model_file.to_bytes(client.service.replica.state()))
        assert model_file.to_bytes(again.model_state()) == served
        for name in ("parquet", "csv"):
            counts = export_log(store, tmp_path / f"log.{name}")
            model = Recommender(list(again.recommender.catalog.leaf))
            receipt = model.observe(tmp_path / f"log.events.{name}")
            assert receipt.events + receipt.duplicates + receipt.unknown == counts.events > 10
            assert warm_start(model, open_log(tmp_path / f"log.{name}")) == sum(slots.values()) > 50


def test_a_record_that_cannot_be_applied_is_set_aside_loudly(client, monkeypatch, caplog):
    monkeypatch.setattr(Engine, "_merge", lambda *_: 1 / 0)
    client.ok("merge", old="cookie", new="ann")
    client.observe("ann", "p1")
    assert client.seen("ann") == {"p1"} and client.metric("records_set_aside") == 1
    assert "position 2 cannot be applied" in caplog.text
