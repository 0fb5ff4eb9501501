"""The pages. All that one shows follows from its URL, so any can be shared."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from towline.admin import activity, groups, health, jobs, overview, retrying, schedules, workers
from towline.dashboard import diagram
from towline.dashboard.parameters import AnyQueue, AnyState, AnyText, Offset, QueueName, Text
from towline.dashboard.rendering import Links
from towline.dashboard.view import WithView
from towline.errors import NotFound
from towline.model.schedules import ScheduleKind
from towline.store.series import Span

ROWS = 50
CLAIMS_ON_A_CARD = 8
JOBS_OF_A_CAUSE = 20

_ID = re.compile(r"[0-9a-f.-]{28,88}")

router = APIRouter()


class Page[T](NamedTuple):
    """Some rows of a longer list."""

    rows: Sequence[T]
    offset: int
    has_more: bool
    total: int | None = None
    size: int = ROWS

    @classmethod
    def of(cls, rows: Sequence[T], offset: int) -> Self:
        return cls(rows[offset : offset + ROWS], offset, len(rows) > offset + ROWS, len(rows))


@router.get("/")
async def overview_page(view: WithView, span: Span = "hour") -> Response:
    return view.render(
        "overview.html",
        span=span,
        health=await view.read(health.take, view.store),
        activity=await view.read(activity.over, view.store, span, None),
    )


@router.get("/queues")
async def queues_page(
    view: WithView,
    name: AnyText = None,
    order: Literal["name", "busiest"] = "name",
    span: Span = "hour",
    offset: Offset = 0,
) -> Response:
    seen = await view.read(health.take, view.store)
    queues = seen.busiest_first if order == "busiest" else seen.queues.values()
    return view.render(
        "queues.html",
        name=name,
        order=order,
        span=span,
        health=seen,
        queues=Page.of([each for each in queues if (name or "") in each.name], offset),
        rankings=await view.read(activity.rankings, view.store, span, None),
        holdings=await view.read(workers.holdings, view.store, None),
    )


@router.get("/queues/{name}")
async def queue_page(view: WithView, name: QueueName, span: Span = "hour") -> Response:
    seen = await view.read(health.take, view.store)
    return view.render(
        "queue.html",
        span=span,
        health=seen,
        queue=seen.queues.get(name) or (await view.store.queues.statuses([name]))[name],
        oldest=await view.read(view.store.jobs.oldest, name),
        activity=await view.read(activity.over, view.store, span, name),
        rankings=await view.read(activity.rankings, view.store, span, name),
        holdings=await view.read(workers.holdings, view.store, name),
    )


@router.get("/jobs")
async def jobs_page(
    view: WithView,
    request: Request,
    queue: AnyQueue = None,
    state: AnyState = None,
    job: AnyText = None,
    text: AnyText = None,
    offset: Offset = 0,
) -> Response:
    if text and _ID.fullmatch(text):
        is_a_job: bool = await view.read(jobs.exists, view.store, text)
        if is_a_job:  # or else it may be in some job's arguments
            return RedirectResponse(Links(request)("jobs", text), 303)
    seen = await view.read(health.take, view.store)
    found, has_more = await view.read(jobs.page, view.store, queue, state, job, text, offset, ROWS)
    return view.render(
        "jobs.html",
        search={"queue": queue, "state": state, "job": job, "text": text},
        states=jobs.STATES,
        health=seen,
        jobs=Page(found, offset, has_more),
    )


@router.get("/jobs/{job_id}")
async def job_page(view: WithView, job_id: str) -> Response:
    job = await view.read(jobs.details, view.store, job_id, 0)
    around = await view.read(groups.lineage, view.store, job["group"]) if job["group"] else []
    return view.render("job.html", job=job, around=around)


@router.get("/failures")
async def failures_page(
    view: WithView, queue: AnyQueue = None, job: AnyText = None, offset: Offset = 0
) -> Response:
    causes = [each for each in await view.read(view.census.causes) if each.matches(queue, job)]
    return view.render("failures.html", queue=queue, job=job, matching=causes, causes=Page.of(causes, offset))


@router.get("/failures/{cause_id}")
async def cause_page(view: WithView, cause_id: str) -> Response:
    cause = next((each for each in await view.read(view.census.causes) if each.id == cause_id), None)
    if cause is None:
        raise NotFound("No failed job has this cause any more. They have been retried or forgotten.")
    return view.render(
        "cause.html",
        cause=cause,
        newest=await view.read(view.census.newest, cause_id, JOBS_OF_A_CAUSE),
    )


@router.get("/groups")
async def groups_page(view: WithView, finished: bool = False) -> Response:
    found = await view.read(overview.groups, view.store, finished, 2 * ROWS)
    return view.render("groups.html", finished=finished, groups=found, is_cut=len(found) == 2 * ROWS)


@router.get("/groups/{group_id}")
async def group_page(view: WithView, group_id: str) -> Response:
    tree = await view.read(groups.tree, view.store, group_id)
    return view.render("group.html", tree=tree, diagram=diagram.lay_out(tree.graph))


@router.get("/groups/{group_id}/failures")
async def group_failures_page(view: WithView, group_id: str) -> Response:
    return view.render(
        "group_failures.html",
        group=await view.read(view.store.groups.status, group_id),
        failed=await view.read(retrying.newest, view.store, 2 * ROWS, None, None, group_id),
    )


@router.get("/schedules")
async def schedules_page(view: WithView, prefix: Text = "", after: AnyText = None) -> Response:
    page = await view.read(schedules.page, view.store, ROWS, after, prefix)
    return view.render("schedules.html", prefix=prefix, after=after, page=page)


@router.get("/schedules/{kind}/{name:path}")
async def schedule_page(view: WithView, kind: ScheduleKind, name: Text) -> Response:
    schedule = await view.read(schedules.find, view.store, name, kind)
    arguments, history = (
        schedules.to_json(schedule)["arguments"],
        await schedules.history(view.store, schedule, 2 * ROWS),
    )
    return view.render("schedule.html", schedule=schedule, arguments=arguments, history=history)


@router.get("/runs/{run_id}")
async def run_page(view: WithView, request: Request, run_id: str) -> Response:
    """A schedule's history does not say whether a run was a job or a group."""
    is_a_group = bool(await view.store.groups.statuses([run_id]))
    return RedirectResponse(Links(request)("groups" if is_a_group else "jobs", run_id), 303)


@router.get("/workers")
async def workers_page(view: WithView, offset: Offset = 0) -> Response:
    found = await view.read(workers.listing, view.store, CLAIMS_ON_A_CARD)
    return view.render("workers.html", everyone=found, workers=Page.of(found, offset))


@router.get("/workers/{worker_id}")
async def worker_page(view: WithView, worker_id: str) -> Response:
    return view.render("worker.html", worker=await view.read(workers.find, view.store, worker_id))
