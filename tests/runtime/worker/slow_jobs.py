"""Jobs that hang, block, fork and leak, beside those of jobs.py."""

import asyncio
import contextlib
import ctypes
import functools
import os
import re
import signal
import subprocess
import sys
import time

from jobs import app, tell, wait_at

import towline
from towline.middleware import WithoutOverlapping

leaked = []


def begin(name, **facts):
    tell(f"start {name}", attempt=towline.current().attempt, at=time.time(), **facts)


def spin():
    while True:
        time.sleep(0.01)


def catch_all():
    while True:
        with contextlib.suppress(BaseException):
            time.sleep(100)


HANGS = {
    "spin": spin,
    "sleep": lambda: time.sleep(100),
    "catch_all": catch_all,
    "regex": lambda: re.match(r"(a+)+$", "a" * 64 + "b"),
    "gil": lambda: ctypes.PyDLL(None).sleep(100),
}


@app.job(timeout=0.3)
def hang(how, cleanup=0):
    begin("hang")
    try:
        HANGS[how]()
    finally:
        time.sleep(cleanup)
        tell("unwound")


@app.job(timeout=0.3)
async def ahang(how, cleanup=0):
    begin("hang")
    try:
        if how == "await":
            await asyncio.sleep(100)
        elif how == "to_thread":
            await asyncio.to_thread(time.sleep, 100)
        else:
            HANGS[how]()
    finally:
        await asyncio.sleep(cleanup)
        tell("unwound")


@app.job(name="hidden_ahang", timeout=0.3)
@functools.wraps(ahang.__wrapped__)
def hidden_ahang(how, cleanup=0):
    return ahang(how, cleanup)


@app.job(timeout=0.3, tries=2, middleware=[WithoutOverlapping()])
def hang_with_a_lock(how):
    begin("hang")
    HANGS[how]()


@app.job(timeout=0.3, tries=2, middleware=[WithoutOverlapping()])
async def ahang_with_a_lock(how):
    await ahang(how)


@app.job
def nap(name, seconds):
    begin(name)
    time.sleep(seconds)
    tell(f"end {name}")


@app.job
async def anap(name, seconds):
    begin(name)
    for _ in range(5):
        await asyncio.sleep(seconds / 5)
    tell(f"end {name}")


@app.job
async def agated(name):
    begin(name)
    await asyncio.to_thread(wait_at, name)
    towline.current().checkpoint()
    tell(f"end {name}")


@app.job
async def block(seconds):
    await asyncio.sleep(0.1)
    await asyncio.create_task(sleep_on_the_loop(seconds))


async def sleep_on_the_loop(seconds):
    time.sleep(seconds)


@app.job
def freeze(seconds):
    time.sleep(0.1)
    ctypes.PyDLL(None).sleep(seconds)


def start_helpers():
    """One in a session of its own, an orphan that ignores SIGTERM, and a fork."""
    own_session = subprocess.Popen(["sleep", "100"], start_new_session=True, env={}).pid
    orphan = int(subprocess.check_output("trap '' TERM; setsid sleep 100 >&- & echo $!", shell=True))
    if not (fork := os.fork()):
        time.sleep(100)
    return [own_session, orphan, fork]


@app.job
def with_helpers(name, folder=None):
    begin(name, helpers=start_helpers())
    if folder:
        os.system(f"echo $$ > {folder}/pid; exec sleep 100")
    wait_at(name)


@app.job
async def awith_helpers(name):
    own = await asyncio.create_subprocess_exec("sleep", "100")
    begin(name, helpers=[own.pid, *start_helpers()])
    await own.wait()


@app.job
def fork(how):
    if pid := os.fork():
        tell("forked", code=os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    elif how == "exit":
        sys.exit(7)
    elif how == "raise":
        raise OSError("in the fork")


@app.job
async def afork(how):
    fork(how)


@app.job
def poll(gate):
    tell("poll")
    wait_at(gate)
    raise towline.Release(0.05)


@app.job
def segfault():
    os.kill(os.getpid(), signal.SIGSEGV)


@app.job
def leak(megabytes):
    leaked.append(b"x" * (megabytes << 20))
    tell("leak")


@app.job(keep=60)
async def square(number: int, gate: str = "") -> int:
    if gate:
        await asyncio.to_thread(wait_at, gate)
    return number * number
