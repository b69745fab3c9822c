"""The client, with a service that is down, slow or loses its answers."""

import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bandwood import BandwoodError, Client, ServiceUnavailable
from tests.service.servers import PATIENCE, on_a_thread


@pytest.fixture
def server(tmp_path):
    with on_a_thread(tmp_path / "log.db") as server:
        yield server


@pytest.fixture
def port():
    """A socket of our own, which refuses connections until it listens, and never answers."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield port


def url(port):
    return "http://{}:{}".format(*port.getsockname())


@contextmanager
def losing_answers(server, losses):
    """A proxy that passes every call on. A loss is a status to give instead, or 0 to hang up."""

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            answer = server.post(self.path, content=self.rfile.read(int(self.headers["content-length"])))
            status, body = (losses.pop(), b"<h1>Oops") if losses else (answer.status_code, answer.content)
            if status:
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield url(proxy.socket)
        finally:
            proxy.shutdown()


def test_a_call_whose_answer_was_lost_is_repeated_and_counts_once(server):
    losses = []
    with losing_answers(server, losses) as address, Client(address, timeout=PATIENCE) as client:
        losses += [0, 502]
        decision = client.recommend(k=3)
        assert server.metric("decisions_total") == 1
        assert [item["id"] for item in server.decision(decision.id)["items"]] == decision.items
        losses += [0, 503]
        client.observe([{"user": "ann", "item": "p1"}, {"user": "ann", "item": "p2", "order": "7"}])
        assert server.model().behaviour.events == 2
        losses += [503] * 4
        with pytest.raises(ServiceUnavailable, match="503"):
            client.reward(decision.id, decision.items[0])
        assert len(losses) == 1
        losses[:] = [0, 404]
        with pytest.raises(BandwoodError, match="404"):
            client.discard(decision.id)
        assert losses == [0]


def test_the_fallback_obeys_the_request_while_the_service_is_down(port):
    usual = [{"id": 1, "title": "Kettle"}, "2", "3", "4"]
    client = Client(url(port), retries=0, fallback=usual)
    decision = client.recommend(k=2, given="2", exclude=[3], fields="title")
    assert (decision.items, decision.scores) == (["1", "4"], [None, None])
    assert decision.fields == [{"title": "Kettle"}, {"title": None}]
    assert client.reward(decision.id, "1") == client.finish(decision.id) == "late"
    assert client.recommend(k=9, among=[4, 3, 8]).items == ["3", "4"]
    assert client.recommend(k=9, category="Toys").items == []
    assert client.recommend(k=9, category="Toys", fallback=["8", "9"]).items == ["8", "9"]
    for call in (Client(url(port), retries=0).recommend, lambda: client.observe({"item": "1"})):
        with pytest.raises(ServiceUnavailable, match="did not answer"):
            call()


def test_only_the_first_page_waits_for_a_service_that_hangs(port, monkeypatch):
    monkeypatch.setattr("bandwood.client.connection.REST_AFTER_TIMEOUT", PATIENCE)
    port.listen()
    client = Client(url(port), timeout=0.1, fallback=["a"])
    assert [client.recommend().items for _ in range(3)] == [["a"]] * 3
    port.setblocking(False)
    port.accept()[0].close()
    with pytest.raises(BlockingIOError):
        port.accept()


def test_a_bad_request_is_not_hidden_by_the_fallback(server):
    with pytest.raises(BandwoodError, match="Toys"):
        Client(str(server.base_url), timeout=PATIENCE, fallback=["a"]).recommend(category="Toys")


FORKING = """
import os, sys, bandwood

client = bandwood.Client(sys.argv[1], timeout=60)
client.recommend()
item = "p1" if (child := os.fork()) else "p2"
assert all(client.recommend(among=item).items == [item] for _ in range(50))
assert not {"numba", "numpy", "polars"} & sys.modules.keys()
sys.exit(child and os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_client_is_light_to_import_and_safe_to_fork(server):
    subprocess.run([sys.executable, "-c", FORKING, str(server.base_url)], check=True, timeout=PATIENCE)
