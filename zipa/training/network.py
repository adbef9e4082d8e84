"""The addresses at which the nodes of a run reach each other."""

import ipaddress
import os
import socket
import struct
import sys
from contextlib import suppress

from torch.distributed import Store

_GET_INTERFACE_ADDRESS = 0x8915  # Linux's SIOCGIFADDR


def address_towards(host: str) -> str:
    """This machine's address, as `host` would see it. Nothing is sent."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((host, 1))
        return probe.getsockname()[0]


def keep_gloo_off_loopback(store: Store, rank: int, size: int) -> None:
    """Gloo listens at the address of this machine's own name. If that is loopback, other nodes cannot connect.

    It is then given the interface that leads to the first node, whose real address only the other nodes may know.
    """
    store.set(f"first node for {rank}", _resolved(os.environ["MASTER_ADDR"]))
    if "GLOO_SOCKET_IFNAME" in os.environ or not _is_loopback(_resolved(socket.gethostname())):
        return
    addresses = (store.get(f"first node for {other}").decode() for other in range(size))
    first_node = next((address for address in addresses if not _is_loopback(address)), None)
    if first_node and (interface := _interface_with(address_towards(first_node))):
        os.environ["GLOO_SOCKET_IFNAME"] = interface


def _resolved(host: str) -> str:
    """Gloo, too, takes loopback for a name that it cannot resolve."""
    try:
        return socket.gethostbyname(host)
    except socket.gaierror:
        return "127.0.0.1"


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def _interface_with(address: str) -> str | None:
    if sys.platform != "linux":
        return None

    import fcntl

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        for _, name in socket.if_nameindex():
            with suppress(OSError):  # it has no address
                answer = fcntl.ioctl(probe, _GET_INTERFACE_ADDRESS, struct.pack("256s", name.encode()))
                if socket.inet_ntoa(answer[20:24]) == address:
                    return name
    return None
