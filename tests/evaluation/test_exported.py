import numpy as np
import pytest

import bandwood
from bandwood.service.export import export_log
from bandwood.service.stores import open_store
from tests.evaluation.shop import ITEMS, click_rate
from tests.service.servers import on_a_thread

REQUESTS = [
    {},
    {"exclude": ["knife0", "pan1"], "given": ["cup1"], "pin": {"mug2": 0}},
    {"among": ["cup0", "pan0", "mug1"], "placement": "search"},
    {"category": ["knife", "cup"], "user": "=u", "exclude_seen": True},
]


def test_the_service_s_own_log_needs_no_options(tmp_path):
    rng, store, log = np.random.default_rng(0), str(tmp_path / "shop.db"), tmp_path / "log.csv"
    with on_a_thread(store, ITEMS, policy="uniform", seed=0) as client:
        model = client.model()
        for step, filters in enumerate(REQUESTS * 15):
            if step % 12 == 0:
                client.ok("events", events=[{"user": "=u", "item": f"knife{step // 12}"}])
            device = str(rng.choice(["phone", "desktop"]))
            decision, shown = client.recommend(context={"device": device}, k=2, **filters)
            clicked = [item for item in shown if rng.random() < click_rate(device, item)]
            client.ok("finish", decision=decision, rewards=dict.fromkeys(clicked, 1))
        client.until_learned(120)
        taught = client.model()
        with open_store(store, read_only=True) as opened:
            export_log(opened, log)

    assert bandwood.evaluate(log).quantity == "the mean reward of the first slot"
    result = bandwood.evaluate(log, model=model)
    # Every weight is 1 only if each request's filters were applied.
    assert result.estimate("ips").effective_rows == pytest.approx(60)
    assert result.estimate("ips").value == pytest.approx(result.logged)
    assert "just as the logged system" in result.comparisons[0].reason
    assert "was fitted to" in bandwood.evaluate(log, model=taught).comparisons[0].reason
