"""A database's URL."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from ...errors import UsageError


class Node(NamedTuple):
    """Where one server listens."""

    url: str
    grpc_port: int | None


class Address(NamedTuple):
    """`http://host:6333/NAME`, with `?grpc=PORT` or `?grpc=off` where gRPC is not on 6334 beside 6333.

    Several nodes of a cluster, and their gRPC ports, are separated by commas.
    """

    server: str
    name: str
    nodes: list[Node]

    @classmethod
    def parse(cls, url: str) -> Address:
        """Messages never repeat the URL, which may hold a secret by mistake."""
        try:
            scheme, netloc, rest = re.findall(r"^([^/]*)//([^/?#]*)(.*)", url, re.S)[0]
            parts, hosts = urlsplit(f"{scheme}//host{rest}"), [urlsplit(f"//{each}") for each in netloc.split(",")]
            ports = [host.port for host in hosts]
        except IndexError, ValueError:
            raise UsageError("the database's URL has a malformed host or port") from None
        options = parse_qs(parts.query)
        if "@" in netloc or set(options) - {"grpc"}:
            raise UsageError("the database's URL takes only the option grpc; give a key in QDRANT_API_KEY")
        prefix, _, name = parts.path.rstrip("/").rpartition("/")
        named = all(host.hostname for host in hosts) and re.fullmatch(r"[\w-]{1,100}", name, re.A)
        if parts.scheme not in ("http", "https") or not named:
            raise UsageError("a database's URL is http://host:6333/NAME, where NAME has letters, digits, - and _")
        usual = ["6334" if port == 6333 and not prefix else "off" for port in ports]
        grpc = options["grpc"][0].split(",") if options else usual
        valid = all(each == "off" or (each.isdecimal() and int(each) < 65536) for each in grpc)
        if not valid or len(grpc) not in (1, len(hosts)):
            raise UsageError("the URL's option grpc is a port number or off, for all hosts or for each")
        default_port = f":{443 if parts.scheme == 'https' else 80}"
        netlocs = [host.netloc + ("" if port else default_port) for host, port in zip(hosts, ports, strict=True)]
        nodes = [
            Node(f"{parts.scheme}://{each}{prefix}", None if port == "off" else int(port))
            for each, port in zip(netlocs, grpc * (len(hosts) // len(grpc)), strict=True)
        ]
        return cls(f"{parts.scheme}://{','.join(netlocs)}{prefix}", name, nodes)
