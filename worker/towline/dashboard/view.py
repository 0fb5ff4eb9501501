"""One request for a page: what it reads, and how long it waits for that."""

import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from towline.dashboard import rendering
from towline.dashboard.backend import backend_of

REFRESH_HEADER = "towline-refresh"  # static/live.js sends it
PATIENCE = 0.14  # seconds, after which a browser gets the page's frame, and fetches the rest


class View:
    def __init__(self, request: Request) -> None:
        backend = backend_of(request)
        self.store, self.census, self._readings = backend.store, backend.census, backend.readings
        self._request = request
        self._is_refresh = REFRESH_HEADER in request.headers
        is_navigation = request.headers.get("sec-fetch-dest") == "document"
        self._deadline = time.monotonic() + PATIENCE if is_navigation else None
        self._age = 0.0

    async def read[T, *Arguments](
        self, read: Callable[[*Arguments], Awaitable[T]], *arguments: *Arguments
    ) -> T:
        """Pages that make the same call share its result, so none may change that."""
        key: Hashable = read, *arguments
        patience = self._deadline and max(0, self._deadline - time.monotonic())
        reading = await self._readings.get(
            key, lambda: read(*arguments), rationed=self._is_refresh, patience=patience
        )
        self._age = max(self._age, reading.age)
        return reading.task.result()

    def render(self, template: str, /, **values: Any) -> HTMLResponse:
        return rendering.page(self._request, template, age=self._age, **values)


async def _provide(request: Request) -> View:
    return View(request)


WithView = Annotated[View, Depends(_provide)]
