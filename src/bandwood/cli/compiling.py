"""Tell the user why a first run pauses."""

from contextlib import AbstractContextManager

from numba.core import event

from bandwood.cli.terminal import note


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            note("Compiling for this machine, which takes a while. Later runs reuse the result.")

    def on_end(self, _: object) -> None:
        pass


def announce_compilation() -> AbstractContextManager[object]:
    """Within this context, the first kernel that is not in the cache prints one line."""
    listening: AbstractContextManager[object] = event.install_listener("numba:compile", _Announcer())
    return listening
