"""Which addresses a tenant's channel may reach: public ones, and those the operator allows."""

import ipaddress
import socket
from ipaddress import IPv4Network, IPv6Address, IPv6Network

from sayso._core.errors import InvalidInput
from sayso._system.settings import env

_NAT64 = IPv6Network("64:ff9b::/96")


def allowed_networks() -> list[IPv4Network | IPv6Network]:
    listed = (env("SAYSO_TENANT_NETWORKS") or "").replace(",", " ").split()
    try:
        return [ipaddress.ip_network(each) for each in listed]
    except ValueError:
        raise InvalidInput("SAYSO_TENANT_NETWORKS must list networks, like 10.1.0.0/16.") from None


def is_allowed(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, IPv6Address):  # it may only wrap an IPv4 address
        if address in _NAT64:
            address = ipaddress.IPv4Address(address.packed[-4:])
        else:
            address = address.ipv4_mapped or address.sixtofour or address
    is_site_local = isinstance(address, IPv6Address) and address.is_site_local
    is_special = address.is_multicast or address.is_reserved or is_site_local
    return (address.is_global and not is_special) or any(address in n for n in allowed_networks())


def resolve(host: str) -> str:
    """An allowed address of a host. Connect to that, since DNS may answer otherwise next time.

    A private name gets the same error as an unknown one, so that a tenant can't map the network.
    """
    try:
        found = [
            str(each[4][0]) for each in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        ]
    except (OSError, UnicodeError):
        found = []
    if not found or not all(map(is_allowed, found)):
        raise InvalidInput(
            "The URL's host has no public address. Only the operator can allow that."
        )
    return min(found, key=lambda address: ":" in address)  # a server is likelier to have IPv4
