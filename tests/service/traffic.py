"""Visitors who remember what the service acknowledged, and an audit of the log against their memory."""

import itertools
import random
import secrets
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from bandwood.recommender.events import Decided, Finished, Observed, Rewarded
from bandwood.service.state import snapshots
from bandwood.service.state.replay import replay
from bandwood.service.stores import open_store
from bandwood.storage import model_file
from tests.service.servers import IDS, Client, eventually

LONGEST_RUN = 300  # seconds


class Traffic:
    """A call that gets no answer is sent again later, to whichever server is there."""

    def __init__(self):
        self.decisions = {}  # id -> items
        self.rewards = set()  # (decision, item)
        self.events = set()  # ids
        self.unanswered = []
        self.refusals = self.lost_answers = 0
        self._numbers = itertools.count()

    @contextmanager
    def running(self, *urls, visitors=4):
        stop = threading.Event()
        with ThreadPoolExecutor(visitors) as pool:
            runs = [pool.submit(self._visit, urls, stop) for _ in range(visitors)]
            try:
                yield self
            finally:
                stop.set()
            for run in runs:
                run.result()

    def wait_for(self, more):
        goal = len(self.decisions) + more
        eventually(lambda: len(self.decisions) >= goal)

    def _visit(self, urls, stop):
        clients, deadline = [Client(url) for url in urls], time.monotonic() + LONGEST_RUN
        while not stop.is_set() and time.monotonic() < deadline:
            try:
                route, body = self.unanswered.pop()
            except IndexError:
                context = {"visitor": next(self._numbers), "device": random.choice(["phone", "laptop"])}
                own_id = {"id": secrets.token_hex(8)} if random.random() < 0.5 else {}
                user = f"u{random.randrange(20)}"
                route, body = "recommend", {"context": context, "k": 3, **own_id}
                if random.random() < 0.3:
                    # Their kind rewards no list, so that the audit can count rewards.
                    event = {
                        "id": secrets.token_hex(8),
                        "user": user,
                        "item": random.choice(IDS),
                        "kind": "like",
                    }
                    self.unanswered.append(("events", {"events": [event]}))
                    body["user"] = user
            if not self._send(random.choice(clients), route, body):
                self.unanswered.append((route, body))
                stop.wait(0.02)

    def _send(self, client, route, body):
        try:
            response = client.call(route, **body)
        except httpx.TransportError as error:
            self.lost_answers += not isinstance(error, httpx.ConnectError)
            return False
        if response.status_code == 503:
            self.refusals += 1
            return False
        assert response.status_code == 200, response.text
        answer = response.json()
        if route == "recommend":
            self.decisions[answer["id"]] = [item["id"] for item in answer["items"]]
            if random.random() < 0.3:
                self.unanswered.append(
                    ("reward", {"decision": answer["id"], "item": answer["items"][0]["id"]})
                )
        elif route == "events":
            self.events.add(body["events"][0]["id"])
        elif answer["status"] != "late":
            self.rewards.add((body["decision"], body["item"]))
        return True

    def audit_counts(self, client):
        """For a log that has been trimmed. A retry without an id of its own is a further decision."""
        client.ok("flush")
        model, summary = client.model(), client.get("/v1/summary/5").json()
        assert len(self.decisions) <= summary["decisions"] <= len(self.decisions) + self.lost_answers
        assert model.events_learned == 3 * summary["decisions"]
        assert len(self.rewards) <= summary["rewarded"] and len(self.events) <= model.behaviour.events

    def audit(self, address, *clients):
        """Once all is learned: everything acknowledged is in the log once, and in every replica's model."""
        with open_store(str(address), read_only=True) as store:

            def is_settled(client):
                return client.metric("log_position") == store.read(0).head and not client.metric(
                    "open_decisions"
                )

            eventually(lambda: all(map(is_settled, clients)))
            log = [record for _, record in store.records(0)]
            models = {client.get("/v1/model").content for client in clients} | {
                replayed_from_the_start(store)
            }
        served = [record for record in log if isinstance(record, Decided)]
        rewards, finishes = Counter(), Counter()
        for record in log:
            if isinstance(record, Finished):
                finishes[record.decision] += 1
            elif isinstance(record, Rewarded) and record.decision not in finishes:
                rewards[record.decision, record.item] += 1
        items = {record.id: record.items for record in served}
        assert len(items) == len(served) and all(items[id] == shown for id, shown in self.decisions.items())
        assert self.rewards and self.rewards <= rewards.keys() and set(rewards.values()) == {1}
        observed = {id for record in log if isinstance(record, Observed) for id in record.batch.id}
        assert self.events and self.events <= observed
        assert clients[0].model().behaviour.events == len(
            observed
        )  # a retry is logged again, and counts once
        assert finishes == dict.fromkeys(items, 1)
        assert len(models) == 1, "the replicas and a fresh replay disagree"
        assert clients[0].model().events_learned == sum(map(len, items.values()))
        assert clients[0].get("/v1/summary/5").json()["rewarded"] == len(rewards)


def replayed_from_the_start(store):
    replica = snapshots.load(store, store.snapshots()[-1])
    assert replica.position == 0
    replay(store, replica)
    return model_file.to_bytes(replica.model_state())
