"""`towline dashboard`."""

import os
import secrets
import socket
from typing import Annotated

from cyclopts import Parameter, validators

from towline.cli import output
from towline.cli.exits import UsageError
from towline.cli.options import NO_REDIS_FLAGS, RedisFlags, not_empty
from towline.diagnostics import logs
lazy from towline.cli.connection import connect
lazy from towline.store import Store

TOKEN_VARIABLE = "TOWLINE_DASHBOARD_TOKEN"
EVERY_ADDRESS = "0.0.0.0", "::"
SHUTDOWN_SECONDS = 5


class _Connection:
    limit = None

    def __init__(self, store: Store) -> None:
        self.asyncio = Store(store.address, store.namespace, blocking=False)


def dashboard(
    *,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 8383,
    host: Annotated[str, Parameter(metavar="ADDRESS", validator=not_empty)] = "127.0.0.1",
    allow_host: Annotated[tuple[str, ...], Parameter(metavar="NAME", show_default=False)] = (),
    read_only: Annotated[bool, Parameter(show_default=False)] = False,
    where: RedisFlags = NO_REDIS_FLAGS,
) -> None:
    """Serve the dashboard and the HTTP API until Ctrl-C, and print the link.

    Every page and call needs the token, which is TOWLINE_DASHBOARD_TOKEN or else a random one.

    Parameters
    ----------
    port
        The port to listen on. With 0, any free one.
    host
        The address to listen on. In a pod, give 0.0.0.0.
    allow_host
        A name under which it is reached, such as its Service's. Repeat it for several.
    read_only
        Refuse every change, enqueues too.
    """
    try:
        import uvicorn

        from towline.dashboard.access import Access
        from towline.dashboard.server import assemble
    except ModuleNotFoundError as error:
        raise UsageError(f"The dashboard needs {error.name}. Install towline[dashboard].") from None
    own_token = os.environ.get(TOKEN_VARIABLE, "").strip()
    name = "localhost" if host in EVERY_ADDRESS else host
    access = Access(
        token=own_token or secrets.token_urlsafe(24), hosts=(name, *allow_host), read_only=read_only
    )
    logs.configure("text")
    with connect(where) as store, _listen(host, port) as listener:
        server = assemble(_Connection(store), access)
        link = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}/"
        output.remark(f"The dashboard of {store.namespace} is open{', read-only,' * read_only} until Ctrl-C.")
        # A browser never sends what follows the #. A token that somebody chose stays out of the pod's log.
        print(link if own_token else f"{link}#token={access.token}", flush=True)
        settings = uvicorn.Config(
            server,
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        uvicorn.Server(settings).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise UsageError(
            f"It cannot listen on {host}:{port}: {cause}. Give another --port or --host."
        ) from None
    # Connections inherit it. Without it, the second write of each response waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
