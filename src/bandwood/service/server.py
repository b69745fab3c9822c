"""Run a replica under Uvicorn until it is told to stop."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeAlias

import uvicorn

from bandwood import blas
from bandwood.errors import BandwoodError
from bandwood.service import startup
from bandwood.service.http.app import App
from bandwood.service.http.protocol import HttpProtocol
from bandwood.service.service import Service

Companion: TypeAlias = Callable[[Service], Coroutine[Any, Any, None]]

log = logging.getLogger("bandwood")


def reserve(host: str, port: int) -> socket.socket:
    """Claim the port before any slow work. Connections are refused until the replica is ready."""
    # asyncio turns off Nagle's delay only on a socket that names its protocol.
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise BandwoodError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Give another --port or --host."
        ) from None
    return listener


def configuration(service: Service) -> uvicorn.Config:
    return uvicorn.Config(
        App(service),
        http=HttpProtocol,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=620,  # longer than load balancers keep idle connections
        timeout_graceful_shutdown=20,
    )


def serve(
    service: Service, start: startup.Start, listener: socket.socket, companion: Companion | None
) -> None:
    config = configuration(service)
    with blas.one_thread(), asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(_run(uvicorn.Server(config), service, start, listener, companion))
    log.info("Stopped at log position %d.", service.replica.position)


async def _run(
    server: uvicorn.Server,
    service: Service,
    start: startup.Start,
    listener: socket.socket,
    companion: Companion | None,
) -> None:
    async with service.running():
        await startup.apply_changes(start, service)
        service.settings.check_retention(service.replica.recommender.wait)
        _tune_interpreter()
        # Uvicorn passes a signal on once it has drained, and by default that would skip the last snapshot.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        listener.listen()
        host, port = listener.getsockname()[:2]
        log.info("Serving on http://%s:%d/", f"[{host}]" if ":" in host else host, port)
        async with asyncio.TaskGroup() as tasks:
            beside = companion and tasks.create_task(companion(service))
            await server.serve([listener])
            if beside:
                beside.cancel()


def _tune_interpreter() -> None:
    # The collector would otherwise walk the catalog and every imported module now and then.
    gc.collect()
    gc.freeze()
    gc.set_threshold(2_000, 10, 10)  # a pass over the young objects then takes under a millisecond
    # The loop gives up the GIL in every kernel, and must get it back quickly from a refit or a snapshot.
    sys.setswitchinterval(0.0005)
