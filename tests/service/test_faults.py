"""Real processes that are killed, run out of disk, and lose their database."""

import random
import resource
import time

import pytest

from bandwood.service.stores import read_store
from tests.service.servers import eventually
from tests.service.traffic import Traffic

QUICK = ["--policy=uniform", "--wait=1", "--snapshot-every=100"]


def test_kill_9_under_load_loses_nothing_that_was_acknowledged(serve, catalog, tmp_path):
    traffic = Traffic()
    for _ in range(2):
        server = serve(catalog, *QUICK).ready()
        with traffic.running(server.url):
            traffic.wait_for(100)
            time.sleep(random.uniform(0, 0.5))
            server.kill()
    traffic.audit(tmp_path / "bandwood.db", serve(catalog, *QUICK).ready().client)


def test_kills_during_the_first_start_and_during_retention_lose_nothing(serve, catalog, tmp_path):
    traffic, arguments = Traffic(), [catalog, *QUICK, "--retention=2"]
    server = serve(*arguments)
    while not (tmp_path / "bandwood.db-wal").exists():  # the log is being created
        assert server.process.poll() is None, server.said
        time.sleep(0.001)
    server.kill()
    server = serve(*arguments).ready()
    with traffic.running(server.url, visitors=1), read_store(str(tmp_path / "bandwood.db")) as store:
        eventually(lambda: store.first() > 0 and traffic.rewards)  # a sweep has trimmed, and has more to do
        server.kill()
    traffic.audit_counts(serve(catalog, *QUICK).ready().client)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit a running process")
def test_a_full_disk_refuses_requests_until_there_is_room(serve, catalog, tmp_path):
    server, traffic = serve(catalog, *QUICK).ready(), Traffic()
    with traffic.running(server.url):
        traffic.wait_for(30)
        _, most = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (20_000, most))
        eventually(lambda: traffic.refusals > 20)
        assert [server.client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (most, most))
        traffic.wait_for(30)
    assert server.client.get("/readyz").status_code == 200
    traffic.audit(tmp_path / "bandwood.db", server.client)


def test_replicas_agree_through_a_restart_of_postgresql_and_the_death_of_the_leader(serve, catalog, postgres):
    """With the default policy, so that refits are part of what must agree."""
    address, traffic = postgres.new_database(), Traffic()
    arguments = catalog, f"--store={address}", "--wait=2", "--snapshot-every=300", "--serve-only-above=0"
    servers = [server.ready() for server in [serve(*arguments) for _ in range(2)]]
    with traffic.running(*(server.url for server in servers)):
        traffic.wait_for(150)
        postgres.crash()
        try:
            eventually(lambda: traffic.refusals > 10)
            assert servers[0].client.get("/readyz").status_code == 503
        finally:
            postgres.start()
        traffic.wait_for(150)
        eventually(lambda: sorted(server.client.metric("serves_only") for server in servers) == [0, 1])
        leader, other = sorted(servers, key=lambda server: server.client.metric("serves_only"))
        other.client.until_learned(leader.client.metric("events_learned") + 1)
        eventually(lambda: leader.client.get("/readyz").status_code == 200)
        orphan, _ = leader.client.recommend()
        leader.kill()
        eventually(lambda: not other.client.metric("serves_only"))
        traffic.wait_for(50)
    third = serve(f"--store={address}").ready()
    traffic.audit(address, other.client, third.client)
    assert third.client.decision(orphan)["status"] == "learned"
