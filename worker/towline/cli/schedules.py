"""`towline schedules`."""

from typing import Annotated, Literal

import cyclopts
from cyclopts import Parameter

from towline.cli import output
from towline.cli.exits import Exit
from towline.cli.options import NO_REDIS_FLAGS, AsJson, Limit, RedisFlags
lazy from towline.admin import schedules as admin
lazy from towline.cli.connection import ask
lazy from towline.cli.status_view import local_time, schedules_table
lazy from towline.diagnostics.wording import count, duration
lazy from towline.model.schedules import PastRun, ScheduleInfo, SkippedTicks
lazy from towline.store import Store

schedules = cyclopts.App(name="schedules", help="List schedules, show their past runs, and run them now.")

Name = Annotated[str, Parameter(help="The schedule's name.")]
Kind = Annotated[
    Literal["resource", "application"] | None,
    Parameter(help="Which is meant, if a resource and a schedule of the application share the name."),
]


@schedules.default
@schedules.command(name="list")
def list_(
    *, prefix: str = "", limit: Limit = 50, as_json: AsJson = False, where: RedisFlags = NO_REDIS_FLAGS
) -> None:
    """List the Schedule resources, and then the application's schedules.

    Parameters
    ----------
    prefix
        Only those whose names start with this.
    limit
        The most to list.
    """
    page = ask(where, lambda store: admin.page(store, limit, prefix=prefix))
    if as_json:
        output.print_json(list(map(admin.to_json, page.schedules)))
    elif page.schedules:
        print(schedules_table(page.schedules))
    else:
        output.remark("No schedule matches.")
    if page.after:
        output.remark(f"These are the first {limit:,}. For more, raise --limit.")


@schedules.command
def history(
    name: Name,
    /,
    *,
    kind: Kind = None,
    limit: Limit = 50,
    as_json: AsJson = False,
    where: RedisFlags = NO_REDIS_FLAGS,
) -> None:
    """Show how a schedule's runs ended and which ticks it skipped, the latest first.

    Parameters
    ----------
    limit
        The most to list.
    """

    async def read(store: Store) -> tuple[ScheduleInfo, list[PastRun | SkippedTicks]]:
        schedule = await admin.find(store, name, kind)
        return schedule, await admin.history(store, schedule, limit)

    schedule, past = ask(where, read)
    if as_json:
        output.print_json(list(map(admin.past_to_json, past)))
    elif past:
        headings = ["tick", "outcome", "waited", "took", "run", "details"]
        print(output.table(headings, (_row(schedule, each) for each in past)))
    else:
        output.remark("No run has ended yet.")


@schedules.command(name="run-now")
def run_now(name: Name, /, *, kind: Kind = None, where: RedisFlags = NO_REDIS_FLAGS) -> None:
    """Run a schedule once, even a suspended one. If it may not overlap, the run waits its turn."""

    async def run(store: Store) -> None:
        await admin.run_now(store, await admin.find(store, name, kind))

    ask(where, run)
    output.say("A run is requested. `towline schedules history` will say how it ended.")


@schedules.command
def delete(name: Name, /, *, where: RedisFlags = NO_REDIS_FLAGS) -> Exit:
    """Delete a schedule that the application made. Exits with 1 if there is none."""
    if not ask(where, lambda store: store.schedules.delete(name)):
        output.complain(f'The application has no schedule "{name}". For a resource, use kubectl delete.')
        return Exit.FAILED
    output.say(f"Deleted {name}.")
    return Exit.OK


def _row(schedule: ScheduleInfo, past: PastRun | SkippedTicks) -> list[output.Cell]:
    tick = local_time(schedule, past.scheduled_at)
    if isinstance(past, SkippedTicks):
        more = f": {count(past.count, 'tick')}, until {local_time(schedule, past.until)}"
        return [tick, past.outcome, None, None, None, past.reason + (more if past.count > 1 else "")]
    waited = (past.started_at - past.scheduled_at).total_seconds() if past.started_at else None
    return [tick, past.outcome, duration(waited), duration(past.duration), past.run, past.error]
