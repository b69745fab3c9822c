"""Who may use a running replica's state when.

It changes only on the event loop, where lists are chosen too, so a request needs no lock. A slow reader works
in a thread, and changes wait for it.
"""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from bandwood.service.state.replica import Replica

Result = TypeVar("Result")


class SharedReplica:
    def __init__(self, replica: Replica) -> None:
        self.replica = replica
        self._still = asyncio.Lock()

    def changing(self) -> asyncio.Lock:
        """To hold while changing the state."""
        return self._still

    async def read(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a function that reads the state, in a thread. Choosing goes on, but the log waits."""
        await self._still.acquire()
        call = asyncio.get_running_loop().run_in_executor(None, function, *arguments)
        # A caller that is cancelled must not release the lock while the thread is at work.
        call.add_done_callback(lambda _: self._still.release())
        return await asyncio.shield(call)
