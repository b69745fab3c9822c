"""`bandwood pause`."""

from bandwood.cli.serve import DEFAULT_URL, AdminKey, ServiceUrl
from bandwood.cli.terminal import note


def command(*, url: ServiceUrl = DEFAULT_URL, admin_key: AdminKey = None) -> None:
    """Stop a running service from learning. It goes on serving and logging."""
    from bandwood.client import Client

    with Client(url, key=admin_key) as client:
        client.configure(paused=True)
    note("Learning is paused on every replica, until `bandwood resume`. Users' histories go on.")
