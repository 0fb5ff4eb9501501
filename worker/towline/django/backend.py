"""A backend for Django's Tasks framework. Each task is a job that is named after its module and function."""

import inspect
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.apps import apps
from django.tasks import Task, TaskContext, TaskResult
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.exceptions import TaskResultDoesNotExist
from django.tasks.signals import task_enqueued, task_finished, task_started
from django.utils.json import normalize_json
from django.utils.module_loading import autodiscover_modules, import_string

from towline.app import App
from towline.client.job import Job
from towline.django import task_results
from towline.errors import NotFound
from towline.execution.context import current
from towline.model.plans import Call
from towline.store import Store, run_sync

DEFAULT_OPTIONS = {"keep": 7 * 86400}

_defining = threading.Lock()


class TaskBackend(BaseTaskBackend):
    """`OPTIONS` may have `app`, as in "shop.queue.app", and any option of `@app.job`, for every task."""

    supports_defer = supports_async_task = supports_get_result = supports_priority = True

    def __init__(self, alias: str, params: dict[str, Any]) -> None:
        super().__init__(alias, params)
        self._job_options: dict[str, Any] = DEFAULT_OPTIONS | self.options
        self._app_path: str = self._job_options.pop("app", "towline.django.app")

    def enqueue(self, task: Task[..., Any], args: Any, kwargs: Any) -> Any:
        call = self._bind(task, args, kwargs)
        result = task_results.enqueued(task, self._app.enqueue(call).id, args, kwargs)
        task_enqueued.send(type(self), task_result=result)
        return result

    async def aenqueue(self, task: Task[..., Any], args: Any, kwargs: Any) -> Any:
        call = self._bind(task, args, kwargs)
        result = task_results.enqueued(task, (await self._app.aenqueue(call)).id, args, kwargs)
        await task_enqueued.asend(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> TaskResult[..., Any]:
        return run_sync(self._get_result(self._app.client.blocking, result_id))

    async def aget_result(self, result_id: str) -> TaskResult[..., Any]:
        return await self._get_result(self._app.client.asyncio, result_id)

    def serve_from(self, app: App) -> None:
        """Lets the application's workers run any task of the project, wherever it is defined."""

        def define(name: str) -> None:
            if task := _find_task(name):
                own = task.get_backend()
                (own if isinstance(own, TaskBackend) else self)._job_for(task, app)

        autodiscover_modules("tasks")
        if not app.registry.on_unknown:
            app.registry.on_unknown.append(define)

    @property
    def _app(self) -> App:
        app: App = import_string(self._app_path)
        return app

    def _bind(self, task: Task[..., Any], args: Any, kwargs: Any) -> Call:
        self.validate_task(task)
        at = task.run_after and task.run_after.astimezone(UTC)  # a naive one is in local time
        job = self._job_for(task, self._app).using(queue=task.queue_name, priority=int(task.priority), at=at)
        return job.bind(args=normalize_json(args), kwargs=normalize_json(kwargs))

    async def _get_result(self, store: Store, result_id: str) -> TaskResult[..., Any]:
        try:
            status, result, _ = await store.jobs.look_up(result_id) or await store.jobs.find(result_id)
        except NotFound:
            raise TaskResultDoesNotExist(result_id) from None
        if (task := _find_task(status.job)) is None:
            raise TaskResultDoesNotExist(result_id)
        try:
            traceback = (await store.failed.find(result_id)).traceback if status.failure else None
        except NotFound:
            traceback = None
        task = task.using(
            backend=self.alias, queue_name=status.queue, priority=status.priority, run_after=status.due_at
        )
        return task_results.of_status(
            task, status, json.loads(result)["result"] if result else None, traceback
        )

    def _job_for(self, task: Task[..., Any], app: App) -> Job[..., Any]:
        with _defining:
            if definition := app.registry.jobs.get(task.module_path.encode()):
                return Job(definition, app.client)
            return app.job(name=task.module_path, **self._job_options)(self._body_of(task))

    def _body_of(self, task: Task[..., Any]) -> Any:
        def run(args: list[Any], kwargs: dict[str, Any]) -> Any:
            result = task_results.started(task, current(), args, kwargs)
            task_started.send(type(self), task_result=result)
            try:
                with _recording(result):
                    return task_results.succeed(result, task.func(*_context(task, result), *args, **kwargs))
            finally:
                if result.is_finished:
                    task_finished.send(type(self), task_result=result)

        async def arun(args: list[Any], kwargs: dict[str, Any]) -> Any:
            result = task_results.started(task, current(), args, kwargs)
            await task_started.asend(type(self), task_result=result)
            try:
                with _recording(result):
                    return task_results.succeed(
                        result, await task.func(*_context(task, result), *args, **kwargs)
                    )
            finally:
                if result.is_finished:
                    await task_finished.asend(type(self), task_result=result)

        return arun if inspect.iscoroutinefunction(task.func) else run


@contextmanager
def _recording(result: TaskResult[..., Any]) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        task_results.fail(result, error)
        raise


def _context(task: Task[..., Any], result: TaskResult[..., Any]) -> list[TaskContext[..., Any]]:
    return [TaskContext(task_result=result)] if task.takes_context else []


def _find_task(path: str) -> Task[..., Any] | None:
    """The name comes from Redis, so only the project's own modules are imported for it."""
    package = path.partition(".")[0]
    spec = find_spec(package) if package.isidentifier() and "." in path and "__main__" not in path else None
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    is_local = any(
        Path(place).parent.is_relative_to(Path.cwd()) and "site-packages" not in place
        for place in places
        if place and Path(place).is_absolute()
    )
    is_installed = any(path.startswith(f"{config.name}.") for config in apps.get_app_configs())
    try:
        found = import_string(path) if spec and (is_local or is_installed) else None
    except ImportError:
        return None
    return found if isinstance(found, Task) else None
