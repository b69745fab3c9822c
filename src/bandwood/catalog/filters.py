"""What a request asks of the items in its list."""

from typing import Any

from msgspec import Struct


class Filter(Struct, frozen=True, omit_defaults=True):
    exclude: tuple[str, ...] = ()
    among: tuple[str, ...] | None = None
    category: tuple[str, ...] | None = None  # any of these paths
    where: dict[str, Any] | None = None
    # The catalog knows no users and no unknown ids, so the ranker acts on these two.
    exclude_seen: tuple[str, ...] | bool = False
    keep_unknown: bool = False
