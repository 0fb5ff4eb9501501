"""`towline enqueue`."""

import json
import sys
from dataclasses import replace
from datetime import datetime
from typing import Any

from towline.cli import output
from towline.cli.durations import seconds
from towline.cli.exits import UsageError
from towline.cli.options import NO_REDIS_FLAGS, AsJson, OptionalAppPath, RedisFlags
from towline.errors import NotFound
from towline.model import units, wire
from towline.model.plans import Call, Route
from towline.model.records import Accepted
lazy from towline.admin.overview import serving
lazy from towline.cli import application
lazy from towline.cli.connection import ask
lazy from towline.store import Store
lazy from towline.validation.review import unknown_job


def enqueue(
    job: str,
    arguments: str = "{}",
    /,
    *,
    queue: str | None = None,
    delay: str = "0",
    at: str | None = None,
    priority: int | None = None,
    app: OptionalAppPath = None,
    as_json: AsJson = False,
    where: RedisFlags = NO_REDIS_FLAGS,
) -> None:
    """Enqueue one job, and print its id.

    Parameters
    ----------
    job
        The job's name.
    arguments
        A JSON object, as in '{"product_id": 7}', or - for standard input.
    queue
        The queue to put it on. With --app, the default is the job's own.
    delay
        Start it no sooner than this from now, as in 90, 90s, 10m or 1h30m.
    at
        Or no sooner than this time, with its zone, as in 2030-01-31T06:00:00Z.
    priority
        From -100 to 100. Higher goes first.
    app
        The application, as in shop.jobs:app. With it, the name and the arguments are checked first, and a
        duplicate of a unique job is not enqueued.
    """
    route = Route(
        queue, delay=seconds("--delay", delay), at=None if at is None else _time(at), priority=priority
    )
    encoded = wire.encode_arguments(units.job_name(job), _object(arguments))
    if app is None and queue is None:
        raise UsageError("Say which queue it goes to: give --queue, or --app for the job's own.")
    call = Call(job, encoded, route) if app is None else _as_defined(app, Call(job, encoded, route))
    receipt = ask(where, lambda store: _enqueue(store, call))
    if not receipt.created:
        output.remark("It is a duplicate, so it was not enqueued. The id is that of the job already there.")
    if as_json:
        output.print_json(receipt._asdict())
    else:
        output.say(receipt.id)


async def _enqueue(store: Store, call: Call) -> Accepted:
    queue = call.route.queue_within(None)
    if not serving(queue, await store.workers.statuses()):
        output.remark(f"No worker serves {queue} just now, so the job waits for one.")
    return await store.intake.enqueue_one(call)


def _as_defined(app: str, call: Call) -> Call:
    loaded = application.load(app)
    if not (definition := loaded.registry.jobs.get(call.job.encode())):
        raise NotFound(unknown_job(call.job, application.codecs_of(loaded)))
    values, own = definition.codec.decode(call.arguments), definition.route
    return replace(
        call,
        route=replace(call.route, fallback_queue=own.fallback_queue, fallback_priority=own.fallback_priority),
        headers=definition.options | definition.keyed_headers(values),
        unique=definition.unique.lock_for(values) if definition.unique else None,
    )


def _object(arguments: str) -> dict[str, Any]:
    advice = """Give an object, quoted for the shell, as in '{"product_id": 7}'."""
    try:
        values = json.loads(sys.stdin.buffer.read() if arguments == "-" else arguments)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The arguments {arguments!r:.80} are not JSON: {error}. {advice}") from None
    if not isinstance(values, dict):
        raise UsageError(f"The arguments {values!r:.80} have no names. {advice}")
    return values


def _time(text: str) -> datetime:
    try:
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment
    except ValueError:
        pass
    raise UsageError(f"--at={text!r} is not a time with a zone. Write it as in 2030-01-31T06:00:00Z.")
