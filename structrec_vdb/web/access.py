"""Who may do what: the tokens, and the sites whose pages may call."""

import hmac
import ipaddress
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from ..errors import UsageError

Role = Literal["owner", "reader"]

ASKING = ("/query", "/preview")
"""The routes that change nothing although they are posted to."""


@dataclass(frozen=True)
class Access:
    """Without a `token`, everybody on this machine is the owner."""

    token: str | None = None
    read_token: str | None = None
    origins: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.read_token and self.token in (None, self.read_token):
            raise UsageError("a read token needs another token beside it, for changes; set STRUCTREC_TOKEN")

    def role(self, headers: Headers) -> Role | None:
        """None for a token that is missing or wrong."""
        scheme, _, rest = (sent := headers.get("authorization", "")).partition(" ")
        given = (rest.strip() if scheme.lower() == "bearer" else sent).encode("latin-1")
        if not self.token or hmac.compare_digest(given, self.token.encode()):
            return "owner"
        return "reader" if self.read_token and hmac.compare_digest(given, self.read_token.encode()) else None

    def knows_host(self, headers: Headers) -> bool:
        """Without a token, a foreign name that resolves to this machine is another site's page."""
        return bool(self.token) or is_loopback(_hostname(headers.get("host", "")))

    def is_foreign(self, headers: Headers) -> bool:
        """Whether a request comes from the page of a site that is neither ours nor allowed."""
        origin, site, host = headers.get("origin"), headers.get("sec-fetch-site"), headers.get("host", "").lower()
        if origin in self.origins:
            return False
        if site in ("cross-site", "same-site"):
            return True
        if origin is None or (address := origin.partition("://")[2].lower()) == host:
            return False
        # A proxy drops the port from Host, or puts its own. Another site cannot add a header without a preflight.
        ours = site == "same-origin" or "x-requested-with" in headers or host == address.rpartition(":")[0]
        return not (ours and (self.token or is_loopback(_hostname(address))))


def checked_origin(text: str) -> str:
    """A site as browsers name it."""
    with suppress(ValueError):
        parts = urlsplit(text.lower())
        if parts.scheme and parts.hostname and "*" not in text and not (parts.path.strip("/") or parts.query):
            usual = parts.port == {"http": 80, "https": 443}.get(parts.scheme, -1)
            return f"{parts.scheme}://{parts.netloc.rpartition(':')[0] if usual else parts.netloc}"
    raise UsageError(f"an origin is one site without a path, such as https://shop.example, not {text!r}")


def is_loopback(host: str) -> bool:
    """Whether a name or an address can only mean this machine."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _hostname(host: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""
