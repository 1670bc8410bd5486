"""Finds the address of JAX's coordinator, at which the processes of a run meet process 0."""

import ipaddress
import os
import socket

from ..errors import UserError
from . import slurm


def address(given: str | None) -> str:
    """Return HOST:PORT: the one `given`, or else the first node of SLURM's step."""
    if chosen := given or os.environ.get("JAX_COORDINATOR_ADDRESS"):
        return chosen
    return f"{slurm.first_node()}:{os.environ.get('JAX_COORDINATOR_PORT') or slurm.job_port()}"


def bind_address(address: str, listens: bool) -> str:
    """Return the address to listen on. Left to itself, JAX would listen on every interface.

    The process that `listens` refuses an address at which the others would wait for it in vain.
    """
    if chosen := os.environ.get("JAX_COORDINATOR_BIND_ADDRESS"):
        return chosen
    if listens:
        _check(address)
    return address


def _check(address: str) -> None:
    host, _, port = address.rpartition(":")
    host = host.strip("[]")
    try:
        family, *_, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(place, family=family).close()
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"process 0 cannot listen on {address}: {error}. coordinator= must name its host, "
            "and a free port."
        ) from None
    # Debian's /etc/hosts gives a machine's own name a loopback address.
    hidden = ipaddress.ip_address(place[0]).is_loopback and host not in ("localhost", place[0])
    if hidden and not slurm.on_one_node():
        raise UserError(
            f"on process 0's host, {host} stands for {place[0]}, which no other host can reach. "
            f"Give that host's address as coordinator=ADDRESS:{port}, or coordinator="
            f"localhost:{port} if all processes run on it."
        )
