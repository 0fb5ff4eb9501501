"""`towline status`."""

from typing import Annotated

from cyclopts import Parameter

from towline.cli import output
from towline.cli.exits import Exit
from towline.cli.options import NO_REDIS_FLAGS, AsJson, Limit, RedisFlags
lazy from towline.admin import overview
lazy from towline.cli import status_view
lazy from towline.cli.connection import ask


def status(
    *,
    watch: Annotated[bool, Parameter(alias="-w", show_default=False)] = False,
    limit: Limit = 20,
    check: Annotated[bool, Parameter(show_default=False)] = False,
    as_json: AsJson = False,
    where: RedisFlags = NO_REDIS_FLAGS,
) -> Exit:
    """Show what is stuck, and the queues, workers, running jobs, locks, batches and schedules.

    Parameters
    ----------
    watch
        Show it afresh each second, until Ctrl-C. With --json, print a line each time.
    limit
        The most running jobs, locks, keys, batches and chains, and schedules to list.
    check
        Exit with 1 if there is a warning, such as a queue with jobs and no worker.
    """
    if watch:
        status_view.watch(where, limit, as_json)
        return Exit.OK
    seen = ask(where, lambda store: overview.take(store, limit))
    if as_json:
        output.print_json(seen.to_json())
    else:
        print(status_view.render(seen))
    return Exit.FAILED if check and seen.warnings else Exit.OK
