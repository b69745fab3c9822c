"""No request waits for a kernel to be compiled or loaded."""

import subprocess
import sys

PROGRAM = """
import gc
from numba.core.dispatcher import Dispatcher
from bandwood import Recommender
from bandwood.service.startup import warm_up

def loaded():
    kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
    ours = [each for each in kernels if each.__module__.startswith("bandwood")]
    return {(each.__name__, types) for each in ours for types in each.signatures}

shop = Recommender([{"id": f"p{n}", "category": f"c{n % 3} > d{n % 6}", "price": n} for n in range(60)])
warm_up(shop)
before, cheap = loaded(), {"price": {"$lt": 20}}
for n in range(100):
    shop.observe({"user": f"u{n % 9}", "item": f"p{n % 7}", "kind": "purchase"})
    shop.finish(shop.recommend({"x": n}, 3, user="u1").id)
for rules in (
    {"where": cheap},
    {"where": {"category": "c1", "price": {"$in": [1, 4]}}},
    {"category": ["c1", "c2"]},
    {"among": ["p1"], "given": ["p2"], "pin": {"p3": 0}},
    {"boost": [{"where": cheap, "by": 2}], "user": "u1", "exclude_seen": True},
):
    shop.recommend(k=50, **rules)
    shop.probability(None, "p1", **rules)
    shop.explain(None, "p1", **rules)
shop.add_items([{"id": "new", "category": "new > newer"}, {"id": "p1", "category": "c2"}])
shop.set_available(["p2"], False)
shop.remove_items([f"p{n}" for n in range(0, 60, 6)])
shop.to_bytes()
assert before and loaded() == before, sorted(name for name, _ in loaded() - before)
"""


def test_the_warm_up_reaches_the_kernels_of_every_request_and_edit():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
