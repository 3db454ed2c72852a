"""What the operator decides. No request can change any of it."""

import ipaddress
import math
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from finegrade.errors import InputError

SHORTEST_KEY = 16


@dataclass(frozen=True, kw_only=True)
class Settings:
    """docs/service.md describes each."""

    host: str = "127.0.0.1"
    port: int = 8700
    key: str = field(default="", repr=False)
    allowed_hosts: tuple[str, ...] = ()
    max_body: int = 32 * 2**20
    max_requests: int = 256
    upstream: str = field(default="", repr=False)
    upstream_key: str = field(default="", repr=False)
    n: int = 4
    max_n: int = 16
    keepalive: float = 10
    verify_timeout: float = 240
    own_usage: bool = False

    def __post_init__(self) -> None:
        if not (self.key or is_loopback(self.host)):
            raise InputError(
                f"Anyone who can reach {self.host or 'this machine'} could spend your credit. "
                "Set FINEGRADE_SERVER_KEY, or listen on 127.0.0.1."
            )
        if 0 < len(self.key) < SHORTEST_KEY:
            raise InputError(f"The server's key needs at least {SHORTEST_KEY} characters.")
        if not all(key.isascii() and key.isprintable() for key in (self.key, self.upstream_key)):
            raise InputError("A key holds a character that no HTTP header can carry.")
        for name in ("max_body", "max_requests", "keepalive", "verify_timeout"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"`{name}` must be above 0, not {getattr(self, name)!r}.")
        if not 1 <= self.n <= self.max_n:
            raise InputError(f"`n` must be from 1 to `max_n`, which is {self.max_n}.")
        if self.upstream and not _is_base_url(self.upstream):
            raise InputError(
                "The upstream must be a base URL such as https://api.anthropic.com, with no "
                "password or query. Its key goes in FINEGRADE_UPSTREAM_KEY."
            )

    def is_own(self, url: str) -> bool:
        """Whether a request to `url` would come back to this server."""
        parts = urlsplit(url)
        name = parts.hostname or ""
        return parts.port == self.port and (is_loopback(name) or name == self.host.lower())

    def answers_to(self, name: str) -> bool:
        """A foreign page can point a DNS name at this machine, but it cannot forge an address."""
        known = (self.host.lower(), *map(str.lower, self.allowed_hosts))
        by_address = _address(name) is not None and not is_loopback(self.host)
        return name in known or is_loopback(name) or by_address


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_base_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        extras = url.query or url.fragment or "@" in url.netloc or url.port == 0
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(url.hostname) and not extras
