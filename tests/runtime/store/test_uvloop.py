"""uvicorn runs an application on uvloop wherever that is installed."""

import asyncio
import contextlib
import gc

import psutil
import uvloop

import towline
from dev.proxy import Proxy

CALL = towline.Call("note")


def test_tasks_enqueue_through_lost_replies_and_half_open_connections(shared_valkey, namespace):
    async def enqueue(count):
        return await asyncio.gather(*(app.aenqueue(CALL) for _ in range(count)))

    with Proxy(shared_valkey.port) as proxy, asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        app, losses = towline.App(proxy.url, namespace), iter([False, False, True, True])
        proxy.lose_reply = lambda request: b"EVALSHA" in request and next(losses, False)
        runner.run(enqueue(100))
        with proxy.muting_open_connections():
            runner.run(enqueue(1))
        assert (app.pending_count(), proxy.lost) == (101, 2)


def test_a_loop_that_is_closed_by_hand_leaves_no_socket(tenant_url, namespace):
    def sockets_after(loops):
        for _ in range(loops):
            with contextlib.closing(uvloop.new_event_loop()) as loop:
                loop.run_until_complete(app.aenqueue(CALL))
        gc.collect()
        return psutil.Process().num_fds()

    app = towline.App(tenant_url, namespace)
    assert sockets_after(1) >= sockets_after(20)
