"""The application that the worker tests run. Its jobs report to the test through a Redis of their own."""

import asyncio
import contextvars
import ctypes
import json
import logging
import os
import time

import redis

import towline
from towline.middleware import WithoutOverlapping

app = towline.App()
witness = redis.Redis.from_url(os.environ["WITNESS_URL"], socket_timeout=None)
PREFIX = "{" + os.environ["TOWLINE_NAMESPACE"] + "}"
tenant = contextvars.ContextVar("tenant", default=None)


def tell(event, **facts):
    witness.rpush(f"{PREFIX}:events", json.dumps({"event": event, "pid": os.getpid(), **facts}))


def wait_at(gate):
    key = f"{PREFIX}:gate:{gate}"
    witness.blmove(key, key, 100)


@app.on_startup
def start():
    if os.environ.get("BREAK_STARTUP"):
        raise OSError("no database")
    tell("startup")


@app.on_shutdown
async def stop():
    tell("shutdown")


@app.on_failure
def report(failure):
    tell("failure", reason=failure.reason, job=failure.job)


@app.job
def note(name):
    tell(name, attempt=towline.current().attempt, at=time.time())


@app.job
async def anote(name):
    tell(name, tenant=tenant.get())
    tenant.set(name)
    await asyncio.sleep(0)
    assert (tenant.get(), towline.current().arguments) == (name, {"name": name})


@app.job
def quiet(n): ...


@app.job
def boom(name):
    raise RuntimeError(name)


@app.job
def gated(name):
    tell(f"start {name}", attempt=towline.current().attempt)
    wait_at(name)
    tell(f"end {name}")


@app.job
def hold_the_gil(seconds):
    tell("start")
    ctypes.PyDLL(None).sleep(seconds)
    tell("end")


@app.job
async def block_the_loop(name):
    gated(name)


@app.job
def die():
    os._exit(9)


@app.job(tries=5, middleware=[WithoutOverlapping("import:{import_id}")])
def exclusive(import_id, gate):
    tell("enter", attempt=towline.current().attempt)
    if gate:
        wait_at(gate)
    tell("leave")


@app.job
async def patient():
    tell("start")
    try:
        while True:
            towline.current().checkpoint()
            await asyncio.sleep(0.01)
    finally:
        tell("stop")


@app.job(tries=2)
def chatty(text):
    logging.getLogger("shop").info("%s", text, extra={"order": 7})
    raise RuntimeError("postgres://shop:hunter2@db refused")
