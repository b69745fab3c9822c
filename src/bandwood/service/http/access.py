"""Who may call what: keys, and the checks that keep other sites' pages away from the service."""

import base64
import hmac
import ipaddress
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from urllib.parse import urlsplit

from bandwood.errors import BandwoodError

SHORTEST_KEY = 16


class Role(IntEnum):
    ANYONE = 0
    CLIENT = 1  # may recommend and send feedback
    ADMIN = 2  # may also change the catalog, and see stored decisions and the dashboard


class Refused(BandwoodError):
    """A request that is turned away with this HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, repr=False)
class Keys:
    client: bytes
    admin: bytes


def keys_for(host: str, client: str | None, admin: str | None) -> Keys | None:
    """The keys of a server that listens on `host`. Only one on loopback may have none."""
    if client is None and admin is None and is_loopback(host):
        return None
    if client is None or admin is None:
        reason = "One key is not enough" if client or admin else f"Other machines can reach {host!r}"
        raise BandwoodError(f"{reason}: set both BANDWOOD_CLIENT_KEY and BANDWOOD_ADMIN_KEY.")
    keys = Keys(client.strip().encode(), admin.strip().encode())
    if keys.client == keys.admin or min(len(keys.client), len(keys.admin)) < SHORTEST_KEY:
        raise BandwoodError(
            f"The keys must differ and have at least {SHORTEST_KEY} characters; try `openssl rand -hex 24`."
        )
    return keys


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def admit(keys: Keys | None, needed: Role, method: str, path: str, headers: dict[bytes, bytes]) -> Role:
    """The caller's role. Raises `Refused` unless this request may go ahead."""
    if keys is None and not _names_loopback(headers.get(b"host", b"localhost")):
        # Any site can point a name of its own at 127.0.0.1, and would then share this server's origin.
        raise Refused(403, "A server without keys answers only as localhost. Set keys to use another name.")
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    is_bearer = scheme.lower() == b"bearer"
    follows_link = method == "GET" and path == "/" and headers.get(b"sec-fetch-dest") == b"document"
    # A browser never adds a bearer key by itself, as it does a password that it was given for the dashboard.
    if _is_cross_origin(headers) and not follows_link and not (keys and is_bearer):
        raise Refused(403, "Pages on other origins may not call this server. Call it from your back end.")
    role = _role(keys, credentials.strip() if is_bearer else _password(credentials)) if keys else Role.ADMIN
    if role >= needed:
        return role
    if not role:
        raise Refused(401, "Send a valid key, as 'Authorization: Bearer KEY' or as the password.")
    # A browser keeps a password until it is answered with a 401, and only then asks for another.
    raise Refused(403 if is_bearer else 401, "This call needs the admin key.")


@lru_cache(maxsize=64)
def _names_loopback(host: bytes) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit("//" + host.decode()).hostname or "")
    return False


def _is_cross_origin(headers: dict[bytes, bytes]) -> bool:
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    origin = headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2] != headers.get(b"host")


def _password(credentials: bytes) -> bytes:
    with suppress(ValueError):
        return base64.b64decode(credentials).partition(b":")[2]
    return b""


def _role(keys: Keys, key: bytes) -> Role:
    if hmac.compare_digest(key, keys.admin):
        return Role.ADMIN
    return Role.CLIENT if hmac.compare_digest(key, keys.client) else Role.ANYONE
