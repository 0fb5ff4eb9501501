"""Orderings that a real API server produces too rarely to test there."""

import asyncio

from towline_operator.cluster import PODS
from towline_operator.control.cache import Cache
from towline_operator.control.work_queue import WorkQueue
from towline_operator.kube import KubeError, Page


def body(name, version):
    return {"metadata": {"namespace": "shop", "name": name, "resourceVersion": str(version)}}


def versions():
    return Cache(PODS, lambda body: int(body["metadata"]["resourceVersion"]))


def test_late_news_neither_rewinds_an_object_nor_brings_one_back():
    cache = versions()
    cache.put(body("kept", 10))
    cache.drop(body("deleted", 11))

    cache.put(body("kept", 9))
    cache.drop(body("kept", 8))
    cache.put(body("deleted", 7))

    assert cache.within("shop") == {"kept": 10}


async def test_a_list_drops_what_vanished_and_keeps_what_is_newer_than_itself():
    cache, changes = versions(), []
    cache.put(body("vanished", 1))
    cache.put(body("newer", 6))
    cache.subscribe(changes.append)

    async def pages():
        yield Page([body("listed", 2)], "5")
        yield Page([], "5")

    await cache.resync(pages())

    assert cache.within("shop") == {"listed": 2, "newer": 6}
    assert [(change.name, change.deleted) for change in changes] == [("listed", False), ("vanished", True)]


async def test_wakes_during_a_run_make_one_more_run_after_it():
    work, runs, finished = WorkQueue(), [], asyncio.Event()

    async def reconcile(namespace, name):
        runs.append("start")
        if len(runs) == 1:
            for _ in range(3):
                work.wake(reconcile, namespace, name)
        await asyncio.sleep(0.01)
        runs.append("end")
        if len(runs) == 4:
            asyncio.get_running_loop().call_later(0.05, finished.set)

    work.wake(reconcile, "shop", "a")
    running = asyncio.create_task(work.run())
    await finished.wait()
    running.cancel()

    assert runs == ["start", "end", "start", "end"]


async def test_a_run_that_failed_or_was_interrupted_is_run_again():
    work, attempts = WorkQueue(), asyncio.Queue()
    errors = [KubeError("away")]

    async def reconcile(namespace, name):
        if errors:
            raise errors.pop()
        attempts.put_nowait(name)
        await asyncio.Future()

    work.wake(reconcile, "shop", "a")
    for _ in range(2):
        term = asyncio.create_task(work.run())
        assert await attempts.get() == "a"
        term.cancel()
        await asyncio.wait([term])

    assert work.errors == 1
