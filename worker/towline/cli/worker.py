"""`towline worker`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, get_args

from cyclopts import Parameter, Token

from towline.diagnostics import logs
from towline.model.plans import DEFAULT_QUEUE
from towline.model.units import quantity
from towline.worker.settings import APP_FAILED, Settings, WindowStrategy, read_commands
lazy from towline.worker.supervisor.incarnation import AppFailed
lazy from towline.worker.supervisor.main import Supervisor


def _lower_case(_: type, tokens: Sequence[Token]) -> str:
    if (level := tokens[0].value.lower()) not in get_args(logs.Level):
        raise ValueError(f"Give one of {', '.join(get_args(logs.Level))}.")
    return level


def worker(
    app: str | None = None,
    /,
    *,
    queue: Annotated[tuple[str, ...], Parameter(negative=())] = (DEFAULT_QUEUE,),
    concurrency: int = 8,
    processes: int = 1,
    recycle_after_jobs: int | None = None,
    recycle_above_memory: str | None = None,
    retry_after: float = 15,
    drain_seconds: float = 600,
    window_strategy: WindowStrategy = "Adaptive",
    commands: str = "{}",
    database: Annotated[str | None, Parameter(env_var="TOWLINE_DATABASE")] = None,
    log_format: logs.Format = "text",
    log_level: Annotated[logs.Level | None, Parameter(converter=_lower_case)] = None,
    state_dir: Path | None = None,
    probe_port: int | None = None,
    pool: str = "",
    revision: str = "",
) -> None:
    """Run an application's jobs until SIGTERM. Exits with 3 if the application does not load.

    Parameters
    ----------
    app
        The application, as in shop.jobs:app. Its Redis is its own url=, or else TOWLINE_URL.
    queue
        A queue to serve. Repeat it for several, in priority order.
    concurrency
        How many jobs run at once.
    processes
        How many job processes share the concurrency. Each can use a core.
    recycle_after_jobs
        Replace a job process once it has started this many jobs.
    recycle_above_memory
        Replace a job process once its resident memory is above this size, as in 2Gi.
    retry_after
        Seconds of silence after which this worker's jobs go to others.
    drain_seconds
        Seconds that running jobs may take to finish after SIGTERM.
    window_strategy
        Adaptive claims about 20 ms of work ahead. Strict claims only into a free slot.
    commands
        Programs to run as jobs, as JSON in the shape of a Queue's commands.
    database
        A SQLAlchemy URL. The worker also moves the jobs of that database's outbox table into Redis.
    log_format
        json writes one object on each line, as in the operator's pods.
    log_level
        The lowest level to log. It overrides the application's own setting, and is info if there is none.
    state_dir
        A folder that outlives this process, so that a restart gives its jobs back at once.
    probe_port
        Serve /healthz, /readyz and /metrics on this port.
    pool
        The Queue resource that this worker belongs to. The operator sets it.
    revision
        The revision of that Queue's pod template. The operator sets it.
    """
    memory = (
        None if recycle_above_memory is None else quantity("--recycle-above-memory", recycle_above_memory)
    )
    settings = Settings(
        app=app,
        commands=read_commands(commands),
        queues=tuple(dict.fromkeys(queue)),
        concurrency=concurrency,
        processes=processes,
        recycle_after_jobs=recycle_after_jobs,
        recycle_above_memory=memory,
        retry_after=retry_after,
        drain_seconds=drain_seconds,
        window_strategy=window_strategy,
        database=database,
        log_format=log_format,
        log_level=log_level,
        state_dir=state_dir,
        probe_port=probe_port,
        pool=pool,
        revision=revision,
    )
    logs.configure(log_format, level=log_level)
    try:
        Supervisor(settings).run()
    except AppFailed as error:
        print(" ".join(str(error).split()), file=sys.stderr)
        sys.exit(APP_FAILED)
