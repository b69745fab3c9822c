"""Slow work rests only while it could be in a request's way."""

import asyncio
import math
from contextlib import nullcontext

import pytest

from bandwood.service import pacing


@pytest.mark.parametrize(
    ("is_busy", "mood", "rests"),
    [(True, nullcontext, True), (False, nullcontext, False), (True, pacing.hurrying, False)],
)
def test_slow_work_rests_among_requests_unless_the_log_waits(monkeypatch, is_busy, mood, rests):
    slept = []
    monkeypatch.setattr(pacing, "sleep", slept.append)
    monkeypatch.setattr(pacing, "TURN", 0)
    monkeypatch.setattr(pacing, "_last_request", math.inf if is_busy else -math.inf)
    with mood():
        assert asyncio.run(pacing.in_background(sum, (abs(number) for number in range(100)))) == 4950
    assert bool(slept) == rests and all(seconds <= pacing.LONGEST_REST for seconds in slept)
