"""Drives every operation over nested groups and locks in any order, and compares Redis with a model."""

import contextlib
import dataclasses
import json
import os

import redis
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import towline
from dev.keyspace import Keyspace
from tests.runtime.conftest import new_namespace
from tests.runtime.store.by_hand import Worker
from tests.runtime.store.model import Job, Model
from towline.admin.check import check
from towline.model import ids
from towline.model.claims import UNSTARTED, Outcome
from towline.model.plans import UniqueLock
from towline.store import run_sync

QUEUES = ("default", "other")
QUEUE = st.sampled_from([None, "other"])
INDEX = st.integers(0, 50)


def group_of(members):
    kinds = st.sampled_from(["batch", "chain"])
    options = st.sampled_from([None, 1, 2]), st.booleans()
    shapes = st.tuples(kinds, QUEUE, st.lists(members, max_size=4), *options)
    return shapes.filter(lambda shape: shape[0] == "batch" or shape[2])


LEAF = st.tuples(st.sampled_from(["job", "job", "range"]), QUEUE)
MEMBER = LEAF | group_of(LEAF | group_of(LEAF))
GROUP = group_of(MEMBER)


def pick(items, index):
    items = list(items)
    return items[index % len(items)]


class Machine(RuleBasedStateMachine):
    def __init__(self, url):
        super().__init__()
        namespace = new_namespace()
        self.app = towline.App(url, namespace)
        self.keyspace = Keyspace(redis.Redis.from_url(url), namespace)
        self.model = Model()
        self.roots = {}  # group -> its handle
        self.workers = [self.new_worker(), self.new_worker()]
        self.held = {}  # claim -> its worker
        self.locks = {}  # name -> the claim that has confirmed it
        self.unique = {}  # name -> the job that holds it
        self.last_fetch = None

    def new_worker(self):
        return Worker(self.app, ids.new_id(), retry_after=600, queues=QUEUES)

    def thing_of(self, claim):
        return self.model.things[json.loads(claim.arguments)["first"]]

    def may_be_free(self, name):
        """A cancel ends a waiting member without the model's knowing, and that frees its lock."""
        holder = self.unique.get(name)
        return holder is None or (holder.parent and holder.state == "waiting")

    @initialize(shape=GROUP)
    def start(self, shape):
        self.enqueue_group(shape)
        self.claim(0, 3)

    @precondition(lambda self: len(self.roots) < 3)
    @rule(shape=GROUP)
    def enqueue_group(self, shape):
        number = len(self.model.things)
        handle = self.app.enqueue(self.model.build(shape))
        self.roots[self.model.things[number]] = handle

    @rule(key=st.sampled_from("uv"))
    def enqueue_unique(self, key):
        call = dataclasses.replace(self.model.build(("job", None)), unique=UniqueLock(key, None))
        job = self.model.things[len(self.model.things) - 1]
        if self.app.enqueue(call).created:
            assert self.may_be_free(key)
            self.unique[key] = job
        else:
            job.state = "duplicate"

    @rule(index=INDEX, wanted=st.integers(1, 4))
    def claim(self, index, wanted):
        self.fetch(pick(self.workers, index), wanted=wanted)

    @precondition(lambda self: self.held)
    @rule(index=INDEX, wanted=st.integers(0, 2))
    def succeed(self, index, wanted):
        self.settle(pick(self.held, index), Outcome("succeeded"), wanted)

    @precondition(lambda self: self.held)
    @rule(index=INDEX, wanted=st.integers(0, 2))
    def fail(self, index, wanted):
        failure = towline.Failure("id", "job", "default", "{}", "Exception", "broke")
        self.settle(pick(self.held, index), Outcome("failed", failure=failure), wanted)

    @precondition(lambda self: self.held)
    @rule(index=INDEX, outcome=st.sampled_from([UNSTARTED, Outcome("delayed"), Outcome("delayed", 1000)]))
    def send_back(self, index, outcome):
        claim = pick(self.held, index)
        if outcome is not UNSTARTED or claim not in self.locks.values():
            self.settle(claim, outcome, 1)

    @precondition(lambda self: self.held)
    @rule(index=INDEX, name=st.sampled_from("abuv"))
    def take_lock(self, index, name):
        claim = pick(self.held, index)
        job, unique = self.thing_of(claim), name in "uv"
        if unique and (job in self.unique.values() or not isinstance(job, Job)):
            return
        if not self.held[claim].take_lock(claim, name, unique):
            self.settle(claim, Outcome("parked", lock=name), 1)
        elif unique:
            assert self.may_be_free(name)
            self.unique[name] = job
        else:
            assert self.locks.setdefault(name, claim) is claim

    @rule(index=INDEX)
    def crash(self, index):
        worker = self.workers.pop(index % 2)
        claims = [claim for claim, holder in self.held.items() if holder is worker]
        worker.crash(claims[:1])
        for claim in claims:
            self.let_go(claim, "waiting")
        self.workers.append(self.new_worker())
        self.last_fetch = None

    @precondition(lambda self: self.last_fetch)
    @rule()
    def replay(self):
        worker, request, ids = self.last_fetch
        assert [claim.id for claim in worker.fetch(**request, again=True).claims] == ids

    @rule(index=INDEX, nested=st.booleans())
    def cancel(self, index, nested):
        groups = [claim.group.decode() for claim in self.held if claim.group]
        (
            self.app.find_batch(pick(groups, index))
            if nested and groups
            else pick(self.roots.values(), index)
        ).cancel()

    @rule(index=INDEX, shape=MEMBER)
    def add(self, index, shape):
        group = pick(self.roots, index)
        if group.kind == "batch":
            size = len(group.members)
            try:
                self.roots[group].add(self.model.build(shape, group))
            except towline.AlreadyFinished:
                assert self.roots[group].status().pending == 0
                del group.members[size:]

    @rule(index=INDEX)
    def retry(self, index):
        group = pick(self.roots, index)
        with contextlib.suppress(towline.NotRetryable):
            if self.roots[group].retry():
                for each in group.groups():
                    each.callbacks.clear()
                for job in group.jobs():
                    job.state = "waiting" if job.state == "failed" else job.state
                self.unique = {name: job for name, job in self.unique.items() if job not in group.jobs()}

    @invariant()
    def the_counts_add_up(self):
        for group, handle in self.roots.items():
            status = handle.status()
            assert (status.total, status.succeeded, status.failed) == (
                len(group.jobs()),
                group.count("succeeded"),
                group.count("failed"),
            )
            assert status.pending >= group.count("claimed")
            assert 0 <= status.skipped <= group.count("waiting")
            assert not (status.finished and status.pending)
        queues = run_sync(self.app.client.blocking.queues.statuses()).values()
        assert sum(queue.running for queue in queues) == len(self.held)

    @rule()
    def recount(self):
        report = run_sync(check(self.app.client.blocking))
        assert (report.findings, report.busy) == ([], [])

    def teardown(self):
        assert "script-error" not in self.keyspace.names()
        self.recount()
        self.run_to_the_end()
        self.recount()
        for group, handle in self.roots.items():
            assert handle.status().finished
            if handle.status().complete:
                assert group.kind == "chain" or group.callbacks == {"then": 1, "finally": 1}
        plain = [thing for thing in self.model.things.values() if isinstance(thing, Job) and not thing.parent]
        assert all(job.state != "waiting" for job in plain)

        for worker in self.workers:
            worker.crash([])
        self.keyspace.pass_time(31 * 86400)
        while run_sync(self.app.client.blocking.maintain()):
            pass
        self.keyspace.prune_queues(self.app.client.blocking)
        assert self.keyspace.lasting() == []

    def run_to_the_end(self):
        while True:
            for queue in QUEUES:
                self.keyspace.skip_delays(queue)
            run_sync(self.app.client.blocking.maintain())
            self.claim(0, 4)
            if not self.held:
                return
            while self.held:
                self.succeed(0, 1)

    def settle(self, claim, outcome, wanted):
        worker = self.held[claim]
        self.let_go(claim, outcome.kind if outcome.kind in ("succeeded", "failed") else "waiting")
        self.fetch(worker, outcomes=[(claim, outcome)], wanted=wanted)

    def let_go(self, claim, state):
        del self.held[claim]
        self.locks = {name: holder for name, holder in self.locks.items() if holder is not claim}
        thing = self.thing_of(claim)
        if isinstance(thing, Job):
            thing.state = state
            self.unique = {
                name: job for name, job in self.unique.items() if job is not thing or state == "waiting"
            }
        elif state != "waiting":
            thing.callbacks[claim.job.decode()] += 1

    def fetch(self, worker, **request):
        claims = worker.fetch(**request).claims
        self.last_fetch = worker, request, [claim.id for claim in claims]
        for claim in claims:
            assert claim.id not in {other.id for other in self.held}
            self.held[claim] = worker
            thing = self.thing_of(claim)
            (self.check_job if isinstance(thing, Job) else self.check_callback)(thing, claim.job.decode())

    def check_job(self, job, _):
        assert job.state == "waiting"
        job.state, member = "claimed", job
        while group := member.parent:
            under_way = sum(any(each.state == "claimed" for each in other.jobs()) for other in group.members)
            assert under_way <= (group.parallelism or under_way)
            if group.kind == "chain":
                earlier = group.members[: group.members.index(member)]
                assert all(step.state == "succeeded" for step in earlier if isinstance(step, Job))
            member = group

    def check_callback(self, group, role):
        assert group.callbacks[role] == 0
        if role == "then":
            assert group.count("succeeded") == len(group.jobs())
        elif role == "catch":
            assert group.count("failed")
        else:
            assert not group.count("claimed")
            assert group.callbacks["catch"] == min(1, group.count("failed"))


def test_groups_and_locks_match_the_model(shared_valkey):
    run_state_machine_as_test(
        lambda: Machine(shared_valkey.url),
        settings=settings(
            max_examples=int(os.environ.get("MACHINE_RUNS", 150)),
            stateful_step_count=60,
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
