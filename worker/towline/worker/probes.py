"""Answers the kubelet's probes."""

import threading
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from towline.errors import TowlineError


def serve(port: int, checks: Mapping[str, Callable[[], bool]]) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            check = checks.get(self.path)
            if check is None:
                self.send_response(HTTPStatus.NOT_FOUND)
            else:
                self.send_response(HTTPStatus.OK if check() else HTTPStatus.SERVICE_UNAVAILABLE)
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            """Probes come every few seconds, and are not news."""

    try:
        server = ThreadingHTTPServer(("", port), Handler)
    except (OSError, OverflowError) as error:
        raise TowlineError(f"--probe-port={port} cannot be used ({error}). Give a free port.") from None
    threading.Thread(target=server.serve_forever, name="towline-probes", daemon=True).start()
