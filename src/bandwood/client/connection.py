"""Calls to the service, with a deadline and retries."""

import os
import random
import time
from contextlib import suppress
from typing import Any

import msgspec
import urllib3
from urllib3.exceptions import HTTPError, NewConnectionError

from bandwood import errors
from bandwood.client.bodies import Payload
from bandwood.errors import BandwoodError, ServiceUnavailable

MOST_CONNECTIONS_KEPT = 32
FIRST_BACKOFF = 0.05  # seconds
# After a call that timed out, pages are answered from the fallback for this many seconds without trying.
REST_AFTER_TIMEOUT = 2.0


class Connection:
    def __init__(self, url: str, key: str | None, retries: int) -> None:
        if not url.startswith(("http://", "https://")):
            raise BandwoodError("The service's address must start with http:// or https://.")
        self.url, self._retries = url.rstrip("/"), retries
        self._headers = {"authorization": f"Bearer {key.strip()}"} if key else {}
        self._pools: dict[int, urllib3.PoolManager] = {}
        self._resting_until = 0.0

    @property
    def is_resting(self) -> bool:
        return time.monotonic() < self._resting_until

    def close(self) -> None:
        self._pools.clear()

    def send(
        self, method: str, path: str, body: Payload | None, timeout: float, *, retry: bool = True
    ) -> bytes:
        """The answer's body. `timeout` covers all the attempts."""
        deadline, retries = time.monotonic() + timeout, self._retries if retry else 0
        for attempt in range(retries):
            try:
                return self._attempt(method, path, body, deadline)
            except ServiceUnavailable:
                backoff = FIRST_BACKOFF * 2**attempt * random.uniform(0.5, 1)
                if time.monotonic() + 2 * backoff > deadline:
                    raise
                time.sleep(backoff)
        return self._attempt(method, path, body, deadline)

    def _attempt(self, method: str, path: str, body: Payload | None, deadline: float) -> bytes:
        try:
            answer = self._pool().request(
                method,
                self.url + path,
                body=body and body.data,
                headers=self._headers | ({"content-type": body.media_type} if body else {}),
                timeout=urllib3.Timeout(total=max(deadline - time.monotonic(), 0.001)),
                retries=False,
            )
        except HTTPError as error:
            if time.monotonic() >= deadline and not isinstance(error, NewConnectionError):
                self._resting_until = time.monotonic() + REST_AFTER_TIMEOUT
            raise ServiceUnavailable(f"The service at {self.url} did not answer: {error}") from None
        if answer.status != 200:
            raise _error(answer)
        return answer.data

    def _pool(self) -> urllib3.PoolManager:
        """One for each process: forked workers that shared a socket would read each other's answers."""
        process = os.getpid()
        if process not in self._pools:
            self._pools[process] = urllib3.PoolManager(maxsize=MOST_CONNECTIONS_KEPT)
        return self._pools[process]


def _error(answer: urllib3.BaseHTTPResponse) -> BandwoodError:
    message = f"The answer was {answer.status} {answer.reason}, and not from bandwood."
    with suppress(msgspec.DecodeError, KeyError):
        message = msgspec.json.decode(answer.data, type=dict[str, Any])["error"]
    if answer.status >= 500 or answer.status == 429:
        return ServiceUnavailable(message)
    kinds = {
        kind.__name__: kind for kind in (errors.UnknownDecision, errors.ItemNotShown, errors.UnknownItem)
    }
    return kinds.get(answer.headers.get("bandwood-error", ""), BandwoodError)(message)
