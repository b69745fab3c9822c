"""A small HTTP load generator for a server of our own on loopback. Every run ends after its given time."""

import asyncio
import gc
import random
from collections import deque
from dataclasses import dataclass, field
from itertools import cycle, islice
from time import perf_counter

import msgspec
import numpy as np
import uvloop

from bandwood.simulation.shop import Shop

CONNECTIONS = 64
REWARDED = 0.05
K = 5


@dataclass
class Result:
    seconds: float
    latencies: list[float] = field(default_factory=list)
    rewards: int = 0
    errors: int = 0

    @property
    def rate(self):
        return len(self.latencies) / self.seconds

    def milliseconds(self, percentile):
        return 1000 * np.percentile(self.latencies, percentile)


def contexts(count):
    shop, rng = Shop(), np.random.default_rng(0)
    return [shop.visitor(rng) for _ in range(count)]


def post(route, **body):
    data = msgspec.json.encode(body)
    head = f"POST /v1/{route} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    return f"{head}content-length: {len(data)}\r\n\r\n".encode() + data


class Connection(asyncio.Protocol):
    def __init__(self, run):
        self.run, self.received, self.rewards = run, b"", []

    def connection_made(self, transport):
        self.transport = transport

    def send(self, due):
        self.due = due
        self.transport.write(self.rewards.pop() if self.rewards else random.choice(self.run.requests))

    def data_received(self, data):
        self.received += data
        head, _, body = self.received.partition(b"\r\n\r\n")
        if not body or len(body) < int(head.partition(b"content-length:")[2].partition(b"\r")[0]):
            return
        self.received = b""
        self.run.result.errors += not head.startswith(b"HTTP/1.1 200")
        self.run.result.rewards += body.startswith(b'{"status"')
        if b'"items"' in body and random.random() < REWARDED:
            answer = msgspec.json.decode(body)
            self.rewards.append(
                post("reward", decision=answer["id"], item=random.choice(answer["items"])["id"])
            )
        self.run.answered(self)


class Run:
    """With no rate, each connection sends as soon as it is answered.

    With one, requests fall due at random times whatever the server does, and their latency counts from then,
    so a stall is charged to every request that it holds up.
    """

    def __init__(self, seconds, rate, requests):
        self.result, self.rate = Result(seconds), rate
        self.requests = requests or [post("recommend", context=context, k=K) for context in contexts(5000)]
        self.idle, self.due = deque(), deque()

    def answered(self, connection):
        now = perf_counter()
        self.result.latencies.append(now - connection.due)
        if self.due:
            connection.send(self.due.popleft())
        elif self.rate is None and now < self.end:
            connection.send(now)
        else:
            self.idle.append(connection)

    async def against(self, ports):
        loop = asyncio.get_running_loop()
        connections = []
        for port in islice(cycle(ports), CONNECTIONS):
            _, connection = await loop.create_connection(lambda: Connection(self), "127.0.0.1", port)
            connections.append(connection)
        self.end = perf_counter() + self.result.seconds
        if self.rate is None:
            for connection in connections:
                connection.send(perf_counter())
        else:
            self.idle.extend(connections)
            await self.arrive()
        async with asyncio.timeout(self.result.seconds + 60):
            while perf_counter() < self.end or len(self.idle) < CONNECTIONS:
                await asyncio.sleep(0.05)
        for connection in connections:
            connection.transport.close()
        return self.result

    async def arrive(self):
        due = perf_counter()
        while due < self.end:
            while due <= perf_counter():
                self.idle.popleft().send(due) if self.idle else self.due.append(due)
                due += random.expovariate(self.rate)
            await asyncio.sleep(0.001)


def load(*ports, seconds, rate=None, requests=None):
    """`requests` are made by `post`. By default each asks for a list with a context only."""
    gc.disable()  # a pause here would be charged to the server
    try:
        return uvloop.run(Run(seconds, rate, requests).against(ports))
    finally:
        gc.enable()
