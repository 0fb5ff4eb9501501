"""A loopback proxy that loses replies, or goes silent, on request."""

import contextlib
import socket
import threading


class Proxy:
    def __init__(self, port):
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self.lose_reply = lambda request: False  # then the connection is cut instead
        self.silent = False
        self.lost = 0

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(self._target) as server:
            request = bytearray()
            threading.Thread(target=self._forward, args=(client, server, request), daemon=True).start()
            while reply := server.recv(1 << 16):
                if not reply.startswith(b"-") and self.lose_reply(bytes(request)):
                    self.lost += 1
                    break
                request.clear()
                client.sendall(reply)
            client.shutdown(socket.SHUT_RDWR)

    def _forward(self, client, server, request):
        with contextlib.suppress(OSError):
            while data := client.recv(1 << 16):
                if not self.silent:
                    request += data
                    server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)
