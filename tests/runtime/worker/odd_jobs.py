"""An application whose logging, hooks and jobs misbehave. ODD says how it is set up."""

import asyncio
import contextvars
import json
import logging
import logging.config
import os
import sys
import time

from jobs import app, tell, wait_at

import towline

ODD = os.environ.get("ODD", "")
request_id = contextvars.ContextVar("request_id")

if ODD == "filter":
    logging.basicConfig()
    logging.root.handlers[0].addFilter(lambda record: request_id.get())
elif ODD == "basic config":
    logging.basicConfig(level=logging.DEBUG, format="own format: %(message)s")
elif ODD == "dict config":
    logging.config.dictConfig(
        {
            "version": 1,
            "handlers": {"console": {"class": "logging.StreamHandler"}},
            "loggers": {"shop": {"handlers": ["console"], "level": "INFO"}},
        }
    )
elif ODD == "sentry":
    import sentry_sdk

    sentry_sdk.init(
        "http://key@127.0.0.1:9/1",
        before_send=lambda event, _: tell("sentry", sent=json.loads(json.dumps(event, default=str))),
    )


@app.on_failure
def misbehave(failure):
    if ODD == "cancelled hook":
        raise asyncio.CancelledError
    if ODD == "slow hook":
        tell("hook")
        wait_at("hook")


@app.job
def close_streams():
    sys.stdout.close()
    sys.stderr.close()
    raise RuntimeError("after closing")


@app.job
async def stop_the_loop():
    asyncio.get_running_loop().stop()


@app.job
async def cancel_every_task():
    for task in asyncio.all_tasks():
        task.cancel()


@app.job
async def cancel_late():
    asyncio.get_running_loop().call_later(0.05, asyncio.current_task().cancel)


@app.job
async def leave_a_blocking_callback():
    asyncio.get_running_loop().call_later(0.05, time.sleep, 1000)
    tell("left")


@app.job
async def nap(name, seconds=0):
    await asyncio.sleep(seconds)
    print(name)
    tell(name)


@app.job
def talk():
    logging.getLogger("shop").debug("a detail")
    logging.getLogger("shop").info("some news")
    print("printed")
    tell("talked")


@app.job(tries=5)
def give_up():
    tell("ran")
    raise towline.Fail("for good")


@app.job
def fail_for(user):
    if user:
        sentry_sdk.set_user({"id": user})
        sentry_sdk.set_tag("plan", "gold")
    raise ConnectionError("redis://shop:" + "hunter2"[::-1] + "@db refused")


@app.job(timeout=0.3)
def hang():
    time.sleep(1000)


@app.job(timeout=0.3)
async def ahang():
    await asyncio.sleep(1000)
