"""How a server was asked to run. Its first process hands a copy to each of the others."""

from ipaddress import ip_address

import msgspec


class ServerSettings(msgspec.Struct, frozen=True, kw_only=True):
    data: str
    host: str = "127.0.0.1"  # an address
    port: int = 9090
    pio_ports: tuple[int, int] | None = None  # for events and for queries
    workers: int = 1
    auth: bool = False
    open_queries: bool = False
    allowed_hosts: tuple[str, ...] = ()
    server_key_hash: str | None = None
    tls_certificate: str | None = None
    tls_key: str | None = None
    import_roots: tuple[str, ...] = ()
    engine: str | None = None  # the one that /queries.json answers for
    stats: bool = False
    jobs_expire_after: int = 12 * 3_600_000
    started: int = 0

    @property
    def ports(self) -> tuple[int, ...]:
        return (self.port, *(self.pio_ports or ()))

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls_certificate else 'http'}://{host}:{self.port}"


def is_loopback(host: str) -> bool:
    """Of an address or a name. No name is looked up: whoever owns it could point it anywhere."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".") == "localhost"
