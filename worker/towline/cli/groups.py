"""`towline groups`."""

from dataclasses import asdict
from typing import Annotated

import cyclopts
from cyclopts import Parameter

from towline.cli import output
from towline.cli.options import NO_REDIS_FLAGS, AsJson, Limit, RedisFlags
lazy from towline.admin import overview
lazy from towline.cli.connection import ask, connect
lazy from towline.cli.status_view import groups_table
lazy from towline.store import run_sync

groups = cyclopts.App(name="groups", help="List, cancel and delete batches and chains.")

Ids = Annotated[list[str], Parameter(help="Their ids, as `groups list` prints them.")]


@groups.default
@groups.command(name="list")
def list_(
    *, finished: bool = False, limit: Limit = 50, as_json: AsJson = False, where: RedisFlags = NO_REDIS_FLAGS
) -> None:
    """List the outermost batches and chains that are under way.

    Parameters
    ----------
    finished
        List those that finished last instead.
    limit
        The most to list.
    """
    found = ask(where, lambda store: overview.groups(store, finished, limit))
    if as_json:
        output.print_json([asdict(each) | {"state": each.state} for each in found])
    elif found:
        print(groups_table(found))
    else:
        output.remark("There is none.")


@groups.command
def cancel(ids: Ids, /, *, where: RedisFlags = NO_REDIS_FLAGS) -> None:
    """Skip their jobs that wait. Running ones finish."""
    with connect(where) as store:
        for group_id in ids:
            run_sync(store.groups.cancel(group_id))
            output.say(f"Cancelled {group_id}.")


@groups.command
def delete(ids: Ids, /, *, where: RedisFlags = NO_REDIS_FLAGS) -> None:
    """Free the memory of finished ones now. Their failed jobs stay, as jobs of their own."""
    with connect(where) as store:
        for group_id in ids:
            run_sync(store.groups.delete(group_id))
            output.say(f"Deleted {group_id}.")
