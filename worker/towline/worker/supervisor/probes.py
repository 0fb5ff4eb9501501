"""Answers the kubelet's probes and Prometheus's scrapes."""

import socket
import threading
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from towline.errors import TowlineError


class _Server(ThreadingHTTPServer):
    """Listens on IPv6 too, since that is all that a pod has in some clusters."""

    address_family = socket.AF_INET6 if socket.has_dualstack_ipv6() else socket.AF_INET

    def server_bind(self) -> None:
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        super().server_bind()


def serve(port: int, checks: Mapping[str, Callable[[], bool]], metrics: Callable[[], bytes]) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._answer(HTTPStatus.OK, metrics())
            elif path in checks:
                self._answer(HTTPStatus.OK if checks[path]() else HTTPStatus.SERVICE_UNAVAILABLE)
            else:
                self._answer(HTTPStatus.NOT_FOUND)

        def _answer(self, status: HTTPStatus, body: bytes = b"") -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Probes come every few seconds, and are not news."""

    try:
        server = _Server(("", port), Handler)
    except (OSError, OverflowError) as error:
        raise TowlineError(f"--probe-port={port} cannot be used ({error}). Give a free port.") from None
    threading.Thread(target=server.serve_forever, name="towline-probes", daemon=True).start()
