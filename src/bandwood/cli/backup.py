"""`bandwood backup`."""

from typing import Annotated

from typer import Option

from bandwood.cli.serve import DEFAULT_STORE, StoreAddress, StoreArgument
from bandwood.cli.terminal import note


def command(
    where: StoreArgument = None,
    *,
    output: Annotated[
        str, Option("--output", "-o", metavar="WHERE", help="A file, or an empty postgresql:// database.")
    ] = "backup.db",
    store: StoreAddress = None,
) -> None:
    """Copy a service's store, even while it runs. `serve --store` takes the copy."""
    from bandwood.service.stores import read_store
    from bandwood.service.stores.backup import back_up

    with read_store(where or store or DEFAULT_STORE) as opened:
        position = back_up(opened, output)
    target = "the database" if "://" in output else output  # an address may hold a password
    note(f"Copied the store up to log position {position:,} to {target}.")
