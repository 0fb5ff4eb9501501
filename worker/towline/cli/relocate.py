"""`towline relocate`."""

import contextlib
from typing import Annotated

from cyclopts import Parameter

from towline.cli import output
from towline.cli.exits import UsageError
from towline.cli.options import NO_REDIS_FLAGS, RedisFlags
lazy from towline.admin.relocate import relocate as relocate_namespace
lazy from towline.cli.connection import connect
lazy from towline.store import Store, run_sync


def relocate(
    *,
    to: Annotated[str, Parameter(metavar="URL", env_var="TOWLINE_TO_URL")],
    to_ca: Annotated[str | None, Parameter(metavar="PEM", env_var="TOWLINE_TO_CA")] = None,
    where: RedisFlags = NO_REDIS_FLAGS,
) -> None:
    """Take the namespace, with all of its jobs, to another Redis.

    Both URLs must be an administrator's. From then on, the old Redis refuses the namespace.

    Parameters
    ----------
    to
        The new Redis. If it has a password, set the variable instead.
    to_ca
        Its CA, if that is a private one.
    """
    with connect(where) as source, contextlib.ExitStack() as cleanup:
        target = Store.open(to, source.namespace, ca=to_ca, blocking=True)
        cleanup.callback(lambda: run_sync(target.close()))
        if target.address.in_memory:
            raise UsageError("memory:// lives inside one process, so the jobs would be lost. Name a Redis.")
        copied = run_sync(relocate_namespace(source, target))
    done = f"{copied:,} keys are copied" if copied else "The namespace was already relocated"
    output.say(f"{done} to {target.address}. Now put its URL in the Secret towline-redis.")
