"""The election, on a real API server with a short Lease."""

import asyncio
import secrets
from contextlib import aclosing, suppress
from time import monotonic

import pytest

from towline_operator.control.lease import LEASES, Lease, Timing
from towline_operator.kube import Kube

TIMING = Timing(duration=2, renew_deadline=1.2, renew_every=0.2, retry_every=0.05, request=1)


class Candidate:
    """Its link to the API server can be cut, after which every request hangs."""

    def __init__(self, kube, name):
        self.connected = asyncio.Event()
        self.connected.set()
        self.leading, self.stopped = asyncio.Event(), asyncio.Event()
        self._kube = kube
        self.lease = Lease(self, "default", name, TIMING)
        self.task = asyncio.create_task(self.lease.lead(self._work))

    def __getattr__(self, verb):
        async def request(*args, **kwargs):
            await self.connected.wait()
            return await getattr(self._kube, verb)(*args, **kwargs)

        return request

    async def _work(self):
        self.started_at = monotonic()
        self.leading.set()
        try:
            await asyncio.Future()
        finally:
            self.stopped_at = monotonic()
            self.leading.clear()
            self.stopped.set()

    async def resign(self):
        self.connected.set()
        self.task.cancel()
        with suppress(asyncio.CancelledError):
            await self.task


@pytest.fixture
async def kube(api_server):
    async with aclosing(await Kube.connect(str(api_server.kubeconfig))) as kube:
        yield kube


@pytest.fixture
def name():
    return f"lease-{secrets.token_hex(4)}"


@pytest.fixture
async def candidate(kube, name):
    running = []

    def stand():
        running.append(Candidate(kube, name))
        return running[-1]

    yield stand
    for each in running:
        await each.resign()


async def test_a_leader_that_cannot_renew_stops_before_another_starts(candidate, kube, name):
    first = candidate()
    await first.leading.wait()
    second = candidate()

    first.connected.clear()
    await second.leading.wait()

    assert first.stopped_at < second.started_at
    record = (await kube.get(LEASES, "default", name))["spec"]
    assert (record["holderIdentity"], record["leaseTransitions"]) == (second.lease.identity, 1)

    first.connected.set()
    await second.resign()
    await first.leading.wait()
    assert 0 < first.started_at - second.stopped_at < TIMING.duration / 2


async def test_only_one_of_many_leads_for_as_long_as_it_renews(candidate):
    candidates = [candidate() for _ in range(4)]

    await asyncio.sleep(TIMING.duration + 0.5)

    assert sum(each.leading.is_set() for each in candidates) == 1
    assert not any(each.stopped.is_set() for each in candidates)


async def test_a_holder_whose_clock_is_far_behind_still_gets_its_full_time(candidate, kube, name):
    record = {
        "holderIdentity": "other",
        "leaseDurationSeconds": 1,
        "renewTime": "2001-01-01T00:00:00.000000Z",
    }
    await kube.create(LEASES, {"metadata": {"namespace": "default", "name": name}, "spec": record})
    stood_at = monotonic()

    waiting = candidate()
    await waiting.leading.wait()

    assert waiting.started_at - stood_at >= 1
