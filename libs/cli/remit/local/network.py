"""Loopback ports, and checks on what listens there."""

import http.client
import socket
import sys
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

from remit.failures import CommandFailed

LOOPBACK = "127.0.0.1"
PROBE_SECONDS = 5


class Ports(ExitStack):
    """Holds the stack's ports for as long as it runs, so that a restart finds its address free."""

    def __init__(self) -> None:
        super().__init__()
        self.sockets: list[socket.socket] = []

    def listen(self, port: int = 0) -> socket.socket:
        """A socket for a service to inherit. Callers queue on it while the service restarts."""
        try:
            listener = self._bind(port)
            listener.listen(4096)
        except OSError as error:
            raise CommandFailed(
                f"Cannot listen on port {port}: {error.strerror}.",
                "Stop the program that is using it, or choose another with --port.",
            ) from None
        return listener

    def reserve(self) -> int:
        """A free port for a program that binds its own socket."""
        placeholder = self._bind(0)
        port: int = placeholder.getsockname()[1]
        # Linux lets a program listen beside a silent placeholder, and gives the port to no other.
        if sys.platform != "linux":
            placeholder.close()
        return port

    def _bind(self, port: int) -> socket.socket:
        bound = self.enter_context(socket.socket(proto=socket.IPPROTO_TCP))
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((LOOPBACK, port))
        self.sockets.append(bound)
        return bound


def url_of(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}"


def reply_to(port: int, greeting: bytes) -> bytes:
    """The start of what a local program answers, or nothing if it does not."""
    try:
        with socket.create_connection((LOOPBACK, port), PROBE_SECONDS) as connection:
            connection.sendall(greeting)
            return connection.recv(256)
    except OSError:
        return b""


def answers_ready(url: str, timeout_seconds: float = PROBE_SECONDS) -> bool:
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=timeout_seconds)
    with closing(connection):
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
        except OSError, http.client.HTTPException:
            return False
