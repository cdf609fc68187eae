"""What a client is given, checked once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ticketd._errors import TicketdError

_DEFAULT_PORT = 50051
_MAX_SERVERS = 256
_MAX_SECONDS = 24 * 86_400
_ADDRESS = re.compile(r"(?:\[([\da-f:.]+)\]|([\w.-]{1,253}))(?::(\d{1,5}))?/?", re.ASCII)
_HEADER_VALUE = re.compile(r"[!-~]{1,1024}")


def invalid(message: str) -> TicketdError:
    return TicketdError("INVALID_ARGUMENT", message)


@dataclass(frozen=True, kw_only=True)
class Tls:
    """PEM as bytes, not file names. `Tls()` trusts gRPC's own authorities."""

    ca: bytes | None = field(default=None, repr=False)
    cert: bytes | None = field(default=None, repr=False)
    """With `key`, for servers that ask for a client certificate."""
    key: bytes | None = field(default=None, repr=False)
    server_name: str | None = None
    """The name that the servers' certificates must have. Default: each server's host."""

    def __post_init__(self) -> None:
        if (self.cert is None) != (self.key is None):
            raise invalid("tls: cert and key go together")
        for name, pem in {"ca": self.ca, "cert": self.cert, "key": self.key}.items():
            # gRPC would take an empty `ca` for none, and trust its own authorities in its place.
            if pem is not None and not (isinstance(pem, bytes) and b"-----BEGIN " in pem):
                raise invalid(f"tls: {name} must be PEM as bytes, as Path.read_bytes() gives it")


@dataclass(frozen=True)
class Name:
    """A server as it was listed. It may stand for several addresses."""

    host: str
    port: int
    fallback: bool

    def __str__(self) -> str:
        return join_address(self.host, self.port)


@dataclass(frozen=True)
class Settings:
    names: list[Name]
    token: str | None = field(repr=False)
    tls: Tls | None
    cluster_id: str | None
    hedge_after: float


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def parse_names(servers: Sequence[str], *, fallback: bool) -> list[Name]:
    listed = [text.strip().lower() for text in servers if text.strip()]
    if isinstance(servers, str) or len(listed) > _MAX_SERVERS or not (listed or fallback):
        raise invalid(f'servers are a list of 1 to {_MAX_SERVERS}, such as ["ids-a:50051"]')
    return list(dict.fromkeys(_parse_name(text, fallback) for text in listed))


def _parse_name(text: str, fallback: bool) -> Name:
    match = _ADDRESS.fullmatch(text)
    if match and 1 <= (port := int(match[3] or _DEFAULT_PORT)) <= 65_535:
        return Name(match[1] or match[2], port, fallback)
    # A database URL given here by mistake has a password in it.
    shown = "a URL with credentials" if "@" in text else repr(text[:80])
    raise invalid(f"a server is HOST:PORT with no scheme, such as ids-a:50051; got {shown}")


def check_header(name: str, value: str | None) -> str | None:
    """gRPC would quote a bad token in its error."""
    if value is None:
        return None
    if not _HEADER_VALUE.fullmatch(value.strip()):
        raise invalid(f"{name} must be 1 to 1024 printable ASCII characters, without spaces")
    return value.strip()


def check_seconds(name: str, seconds: float) -> float:
    if not 0 < seconds <= _MAX_SECONDS:
        raise invalid(f"{name} is in seconds, above 0 and up to 24 days; got {seconds}")
    return seconds
