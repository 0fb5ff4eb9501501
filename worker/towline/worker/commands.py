"""Turns a Queue's `commands` into jobs."""

from collections.abc import Mapping
from typing import Any

from towline.app import App
from towline.define.debounce import Debounce
from towline.execution.commands import Command
from towline.middleware import Concurrency
from towline.model.backoff import Exponential


def define_command(app: App, name: str, fields: Mapping[str, Any]) -> None:
    """`fields` are as in the manifest."""
    backoff, limit, debounce = fields.get("backoff"), fields.get("concurrency"), fields.get("debounce")
    define = app.job(
        name=name,
        tries=fields.get("tries", 1),
        timeout=fields.get("timeoutSeconds", 600),
        expires=fields.get("expiresSeconds"),
        backoff=0
        if backoff is None
        else Exponential(backoff.get("firstSeconds", 1), cap=backoff.get("capSeconds")),
        middleware=[Concurrency(limit.get("key", ""), limit.get("limit"))] if limit else [],
        debounce=debounce
        and Debounce(
            debounce.get("key", ""), wait=debounce.get("waitSeconds"), max_wait=debounce.get("maxWaitSeconds")
        ),
    )
    define(Command(fields["argv"], fields.get("retryOnExitCodes")).run)
