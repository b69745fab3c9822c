"""`bandwood resume`."""

from bandwood.cli.serve import DEFAULT_URL, AdminKey, ServiceUrl
from bandwood.cli.terminal import note


def command(*, url: ServiceUrl = DEFAULT_URL, admin_key: AdminKey = None) -> None:
    """Let a paused service learn again."""
    from bandwood.client import Client

    with Client(url, key=admin_key) as client:
        client.configure(paused=False)
    note("The service is learning again. What came during the pause is not learned.")
