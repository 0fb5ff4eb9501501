"""Towline in a Django project. List this package in INSTALLED_APPS to get the SQL table's migration."""

import functools
import os
from collections.abc import Sequence
from typing import Any

import django
from django.apps import apps as installed_apps  # `apps` is also a module of this package
from django.conf import settings as django_settings
from django.utils.module_loading import autodiscover_modules

import towline.app
from towline.define.registry import Middleware
from towline.django import connections
from towline.errors import TowlineError
lazy from towline.django.backend import TaskBackend

__all__ = ["App", "TaskBackend"]

BACKEND = "towline.django.TaskBackend"


class App(towline.app.App):
    """Sets Django up where jobs run, imports each installed app's `jobs`, and looks after connections.

    `settings` names the settings module, unless DJANGO_SETTINGS_MODULE does. Make the app in a module that
    imports no models, since a worker loads that module before Django is set up.
    """

    def __init__(
        self,
        url: str | None = None,
        namespace: str | None = None,
        *,
        settings: str | None = None,
        middleware: Sequence[Middleware] = (),
        max_pending: int | None = None,
    ) -> None:
        outermost = connections.FreshConnections
        super().__init__(url, namespace, middleware=(outermost, *middleware), max_pending=max_pending)
        if settings:
            os.environ.setdefault("DJANGO_SETTINGS_MODULE", settings)
        self.registry.on_load.append(self._set_up)
        self.on_startup(self._set_up)  # for `drain()`, where nothing loads the application
        # The application's failure hooks run after these two, and outside any middleware.
        self.on_failure(lambda _: connections.close_broken())
        self.on_failure(lambda _: connections.aclose_broken())

    def _set_up(self) -> None:
        if not installed_apps.ready:
            if not (django_settings.configured or os.environ.get("DJANGO_SETTINGS_MODULE")):
                raise TowlineError(
                    "Django has no settings. Give App(settings=...), or set DJANGO_SETTINGS_MODULE."
                )
            django.setup()
        autodiscover_modules("jobs")
        for alias, backend in getattr(django_settings, "TASKS", {}).items():
            if backend.get("BACKEND") == BACKEND:
                TaskBackend(alias, backend).serve_from(self)


@functools.cache
def default_app() -> App:
    """For a project that only has tasks, and so makes no App of its own."""
    return App()


def __getattr__(name: str) -> Any:
    if name == "app":
        return default_app()
    raise AttributeError(f"module 'towline.django' has no attribute {name!r}")
