"""The address that links to this site start with."""

import contextlib
import ipaddress
import re
import socket
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest

DEFAULT_ADDRESS = "http://127.0.0.1:8000"
EVERY_NETWORK = {"0.0.0.0": socket.AF_INET, "::": socket.AF_INET6}
# How the adapters of containers, virtual machines and tunnels are named. Colleagues are seldom on those.
VIRTUAL = re.compile("br-|bridge|docker|lxc|lxd|tap|tun|utun|vbox|veth|virbr|virtualbox|vm|wg", re.IGNORECASE)


def remember_address(host: str, port: int) -> None:
    """So that commands print links to where the site was last served."""
    address = settings.PUBLIC_URL or _url(host, port)
    if address != _last_served():
        with contextlib.suppress(OSError):  # a site on a full disk must still start
            (settings.HOME / "address").write_text(address)


def full_url(path: str, request: HttpRequest | None = None) -> str:
    """A link that other people can open, even if whoever copies it sits at the server and browses to localhost."""
    if settings.PUBLIC_URL:
        return settings.PUBLIC_URL + path
    address = _last_served()
    served = urlsplit(address)
    if request and not (served.hostname in EVERY_NETWORK and is_loopback(urlsplit(f"//{request.get_host()}").hostname)):
        return request.build_absolute_uri(path)
    if served.hostname in EVERY_NETWORK:  # looked up each time, since a laptop moves between networks
        address = _url(_network_address(EVERY_NETWORK[served.hostname]), served.port)
    return address + path


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


def _last_served() -> str:
    remembered = settings.HOME / "address"
    return (remembered.exists() and remembered.read_text()) or DEFAULT_ADDRESS


def _url(host: str, port: int | None) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _network_address(family: socket.AddressFamily) -> str:
    """This machine's address on the local network, read from its adapters."""
    import psutil

    working = {name for name, state in psutil.net_if_stats().items() if state.isup}
    found = [
        (bool(VIRTUAL.match(name)), ipaddress.ip_address(entry.address))
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in working and entry.family == family
    ]
    usable = [(virtual, address) for virtual, address in found if not (address.is_loopback or address.is_link_local)]
    return str(min(usable, key=lambda pair: pair[0])[1]) if usable else "localhost"
