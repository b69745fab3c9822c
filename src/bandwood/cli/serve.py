"""`bandwood serve`."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from bandwood.cli import options
from bandwood.cli.columns import CatalogOptions
from bandwood.cli.options import column_names, pairs
from bandwood.errors import BandwoodError

DEFAULT_STORE = "bandwood.db"
DEFAULT_URL = "http://127.0.0.1:8000"
UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
DEMO_WAIT, DEMO_HOLDOUT, DEMO_RETENTION = 2.0, 0.2, 600.0


def seconds(text: str) -> float:
    if not (found := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([smhd]?)", text.strip().lower())):
        raise BadParameter("give seconds, or a time such as 10m, 12h or 30d")
    return float(found[1]) * UNITS[found[2]]


def setting(name: str, help: str, **more: Any) -> Any:
    """An option that an environment variable can also give."""
    return Option(f"--{name}", envvar="BANDWOOD_" + name.upper().replace("-", "_"), help=help, **more)


StoreAddress = Annotated[
    str | None,
    setting("store", f"An SQLite file ({DEFAULT_STORE}) or a postgresql:// address.", metavar="WHERE"),
]
StoreArgument = Annotated[str | None, Argument(metavar="[STORE]", help="The same as --store.")]
ServiceUrl = Annotated[str, setting("url", "Where the service listens.", metavar="URL")]
AdminKey = Annotated[str | None, setting("admin-key", "The key that may do everything.", metavar="KEY")]


def command(
    source: Annotated[
        Path | None,
        Argument(
            envvar="BANDWOOD_SOURCE", help="A catalog or a fitted model. Not needed once the store has a log."
        ),
    ] = None,
    *,
    store: StoreAddress = None,
    host: Annotated[
        str, setting("host", "Any address but loopback needs both keys.", metavar="ADDRESS")
    ] = "127.0.0.1",
    port: Annotated[int, setting("port", "0 picks a free one.", min=0, max=65535)] = 8000,
    client_key: Annotated[
        str | None, setting("client-key", "The key that may recommend and send feedback.", metavar="KEY")
    ] = None,
    admin_key: AdminKey = None,
    client_field: Annotated[
        list[str] | None,
        setting("client-field", "A further column that the client key may read.", metavar="COLUMN"),
    ] = None,
    wait: Annotated[
        float | None,
        setting("wait", "How long a decision takes rewards (600 s).", parser=seconds, metavar="TIME"),
    ] = None,
    objective: Annotated[
        str | None,
        setting("objective", "What lists should earn (clicks).", metavar="clicks|purchases|revenue"),
    ] = None,
    window: Annotated[
        float | None,
        setting("window", "How long a purchase is credited to a list (7d).", parser=seconds, metavar="TIME"),
    ] = None,
    holdout: Annotated[
        float | None,
        setting("holdout", "The share of visitors to hold out, to measure lift.", metavar="SHARE"),
    ] = None,
    retention: Annotated[
        float | None,
        setting(
            "retention", "Delete contexts and events after this, as in 30d.", parser=seconds, metavar="TIME"
        ),
    ] = None,
    snapshot_every: Annotated[
        int, setting("snapshot-every", "Log records between snapshots.", min=1)
    ] = 200_000,
    serve_only_above: Annotated[
        int, setting("serve-only-above", "Decisions a second from which one replica learns for all.", min=0)
    ] = 2000,
    policy: Annotated[str | None, setting("policy", "The policy of a new store.", metavar="NAME")] = None,
    policy_settings: options.PolicySettings = None,
    kind: Annotated[
        list[str] | None, setting("kind", "A context field's kind, as in zip=label.", metavar="FIELD=KIND")
    ] = None,
    seed: Annotated[int | None, setting("seed", "The seed of a new store's model.", min=0)] = None,
    reward_range: Annotated[
        tuple[float, float] | None,
        setting("reward-range", "The lowest and highest reward (0 1).", metavar="LOW HIGH"),
    ] = None,
    unrewarded: Annotated[
        str | None, setting("unrewarded", "What no reward counts as (lowest).", metavar="lowest|ignore")
    ] = None,
    per_cluster: Annotated[
        int | None, setting("per-cluster", "The most items from one cluster.", min=1)
    ] = None,
    max_pending: Annotated[
        int | None, setting("max-pending", "The most open decisions (10,000,000).", min=1)
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Sync to the catalog even if that drops most items.")
    ] = False,
    demo: Annotated[bool, Option("--demo", help="Serve a generated shop to simulated visitors.")] = False,
    columns: CatalogOptions,
) -> None:
    """Serve recommendations over HTTP, and learn from their rewards."""
    from bandwood.cli.policy import chosen_policy
    from bandwood.cli.serving import serve, serve_demo
    from bandwood.service.http.access import keys_for
    from bandwood.service.settings import ServiceSettings
    from bandwood.service.startup import Start

    if demo:
        if source or store:
            raise BandwoodError(
                "--demo has its own catalog and a temporary store. Leave out the file and --store."
            )
        wait, holdout = DEMO_WAIT if wait is None else wait, DEMO_HOLDOUT if holdout is None else holdout
        retention = retention or wait + DEMO_RETENTION  # or a demo left running would fill the disk
    keys = keys_for(host, client_key, admin_key)
    settings = ServiceSettings(
        keys=keys,
        holdout=holdout or 0.0,
        retention=retention,
        snapshot_every=snapshot_every,
        serve_only_above=serve_only_above,
        client_fields=tuple(column_names(client_field) or ()),
    )
    given = {
        "policy": chosen_policy(policy, policy_settings) if policy_settings else policy,
        "kinds": pairs(kind, "--kind") or None,
        "seed": seed,
        "wait": wait,
        "objective": objective,
        "window": window,
        "reward_range": reward_range,
        "unrewarded": unrewarded,
        "per_cluster": per_cluster,
        "max_pending": max_pending,
    }
    start = Start(
        source, columns.of_items(), {name: value for name, value in given.items() if value is not None}, force
    )
    if demo:
        serve_demo(start, settings, host, port)
    else:
        serve(start, settings, store or DEFAULT_STORE, host, port)
