"""Who may use a running replica's state when.

Choosing and learning take turns in one thread. Their kernels release the GIL, so the event loop handles HTTP
meanwhile. The catalog, the ledger and the settings change only on the loop, where reading them is safe.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from bandwood.service.state.replica import Replica

Result = TypeVar("Result")


class SharedReplica:
    def __init__(self, replica: Replica) -> None:
        self.replica = replica
        self.thread = ThreadPoolExecutor(1, "model")
        self._still = asyncio.Lock()  # held by a slow reader, and to change the state

    @asynccontextmanager
    async def changing(self, *, only_ledger: bool = False) -> AsyncIterator[None]:
        """The model's thread stands still meanwhile, unless the change is to nothing that it reads."""
        stopped, done = Future[None](), threading.Event()

        def stand_still() -> None:
            stopped.set_result(None)
            done.wait()

        async with self._still:
            try:
                if not only_ledger:
                    self.thread.submit(stand_still)
                    await asyncio.wrap_future(stopped)
                yield
            finally:
                done.set()

    def ask(self, function: Callable[..., Result], *arguments: Any) -> asyncio.Future[Result]:
        """Call a quick function that reads the model."""
        return asyncio.wrap_future(self.thread.submit(function, *arguments))

    async def teach(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a quick function that changes the policy."""
        return await self._while_still(self.thread, function, *arguments)

    async def read(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a slow function that reads the state. Choosing goes on, but the log waits."""
        return await self._while_still(None, function, *arguments)

    async def _while_still(
        self, thread: Executor | None, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        await self._still.acquire()
        call = asyncio.get_running_loop().run_in_executor(thread, function, *arguments)
        # A caller that is cancelled must not release the lock while the thread is at work.
        call.add_done_callback(lambda _: self._still.release())
        return await asyncio.shield(call)
