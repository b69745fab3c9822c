"""Format 1 knew no users, placements or objectives."""

from bandwood.arrays import State
from bandwood.storage.pages import Pages

_OLD_DEFAULT_PENDING, _DEFAULT_PENDING = 250_000, 10_000_000


def upgrade(state: State) -> State:
    decisions, settings = state.pop("decisions"), state["settings"]
    if settings["max_pending"] == _OLD_DEFAULT_PENDING:
        settings["max_pending"] = _DEFAULT_PENDING
    settings |= {"objective": "clicks", "window": 7 * 86_400.0, "paused": False}
    waiting = (
        (decision, time, time, context, items, rewards, None, "default", None, None)
        for decision, (time, context, items, rewards) in zip(decisions["ids"], decisions["open"], strict=True)
    )
    ledger = {"open": Pages(list(waiting)), "backlog": [], "clicks": [], "downtime": 0.0, "latest": 0.0}
    return state | {
        "behaviour": None,
        "placements": {},
        "conversions": None,
        "ledger": ledger | {"closed": decisions["closed"], "issued": decisions["issued"]},
    }
