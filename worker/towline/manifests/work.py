"""Batches and chains as a manifest writes them. A schema cannot recurse, so they nest two levels deep."""

from collections.abc import Sequence

from pydantic import Field

from towline.manifests.calls import (
    RANGE_OR_EACH,
    Call,
    Callbacks,
    Calls,
    JobName,
    Member,
    Priority,
    Tally,
    WithArguments,
    WithFanOut,
)
from towline.manifests.resource import Model, Rule
from towline.model import plans

MOST_ENTRIES = 1000
LARGEST = 2**31 - 1


class GroupOptions(Model):
    priority: Priority | None = None
    """Of every job and callback that has none: from -100 to 100, and higher goes first."""
    catch: Callbacks = Field(default=[])
    """Jobs to run at the first failure."""
    active_deadline_seconds: int | None = Field(default=None, ge=1, le=LARGEST)
    """Cancel it, and run catch, if its jobs have not ended this long after it started."""


class BatchOptions(GroupOptions):
    rules = (
        Rule(
            "!has(self.maxFailures) || self.allowFailures",
            lambda it: it.max_failures is None or it.allow_failures,
            ".maxFailures",
            "needs allowFailures: true, because otherwise the first failure cancels the batch",
        ),
    )

    allow_failures: bool = False
    """Go on after a job has failed. The resource still ends as Failed."""
    max_failures: int | None = Field(default=None, ge=0, le=LARGEST)
    """With allowFailures: cancel the batch once more jobs than this have failed. The default is 100000."""
    parallelism: int | None = Field(default=None, ge=1, le=LARGEST)
    """The most jobs or chains of this batch that are under way at once, across all workers."""
    then: Callbacks = Field(default=[])
    """Jobs to run once every job has succeeded."""
    finally_: Callbacks = Field(default=[], alias="finally")
    """Jobs to run last, whatever the outcome."""

    def _batch(
        self,
        entries: Sequence[Calls | Entry],
        tally: Tally,
        queue: str | None,
        name: str | None,
        priority: int | None,
    ) -> plans.Batch:
        return plans.Batch(
            [plan for entry in entries for plan in entry.to_plans(tally)],
            name=name,
            queue=queue,
            priority=priority if self.priority is None else self.priority,
            allow_failures=self.allow_failures,
            max_failures=plans.MAX_FAILURES if self.max_failures is None else self.max_failures,
            parallelism=self.parallelism,
            deadline=self.active_deadline_seconds,
            then=[call.to_plan(tally) for call in self.then],
            catch=[call.to_plan(tally) for call in self.catch],
            finally_=[call.to_plan(tally) for call in self.finally_],
        )


class NestedBatch(BatchOptions):
    jobs: list[Calls] = Field(max_length=MOST_ENTRIES)
    """The jobs, which run in parallel, each once those that it depends on have succeeded."""

    def to_plan(self, tally: Tally, queue: str | None, priority: int | None) -> plans.Batch:
        return self._batch(self.jobs, tally, queue, None, priority)


class Entry(WithFanOut):
    """One job, many of the same name, or a chain."""

    rules = (
        RANGE_OR_EACH,
        Rule(
            "has(self.job) != has(self.chain)",
            lambda it: (it.job is None) != (it.chain is None),
            ".job",
            "give either job or chain in an entry",
        ),
        Rule(
            "!has(self.chain) || !(has(self.range) || has(self.each))",
            lambda it: it.chain is None or (it.range is None and it.each is None),
            ".chain",
            "cannot be combined with range or each: write a separate entry for every chain",
        ),
    )

    job: JobName | None = None
    chain: list[Call] | None = Field(default=None, min_length=1, max_length=MOST_ENTRIES)
    """Jobs that run one after another, in place of job."""

    def to_plans(self, tally: Tally) -> Sequence[plans.Plan]:
        if self.job:
            return self._calls(self.job, tally)
        assert self.chain
        refuse_args(self, "chain")
        steps = [step.to_plan(tally) for step in self.chain]
        return [self._named(plans.Chain(*steps, queue=self.queue, priority=self.priority), tally)]


class Step(Member):
    """One job, or a batch."""

    rules = (
        Rule(
            "has(self.job) != has(self.batch)",
            lambda it: (it.job is None) != (it.batch is None),
            ".job",
            "give either job or batch in a step",
        ),
    )

    job: JobName | None = None
    batch: NestedBatch | None = None
    """Jobs that run in parallel, in place of job. The chain goes on unless the batch is cancelled."""

    def to_plan(self, tally: Tally) -> plans.Plan:
        if self.job:
            return self._named(self._call(self.job, tally), tally)
        assert self.batch
        refuse_args(self, "batch")
        return self._named(self.batch.to_plan(tally, self.queue, self.priority), tally)


class BatchWork(BatchOptions):
    jobs: list[Entry] = Field(max_length=MOST_ENTRIES)
    """The jobs, which run in parallel, each once those that it depends on have succeeded."""

    def to_plan(self, queue: str, name: str, priority: int | None = None) -> plans.Batch:
        tally = Tally()
        batch = self._batch(self.jobs, tally, queue, name, priority)
        tally.names.attach(batch)
        return batch


class ChainWork(GroupOptions):
    steps: list[Step] = Field(min_length=1, max_length=MOST_ENTRIES)
    """The steps. Each runs once the one before it has succeeded."""

    def to_plan(self, queue: str, name: str, priority: int | None = None) -> plans.Chain:
        tally = Tally()
        chain = plans.Chain(
            *(step.to_plan(tally) for step in self.steps),
            name=name,
            queue=queue,
            priority=priority if self.priority is None else self.priority,
            deadline=self.active_deadline_seconds,
            catch=[call.to_plan(tally) for call in self.catch],
        )
        tally.names.attach(chain)
        return chain


def refuse_args(entry: WithArguments, field: str) -> None:
    """CEL cannot see inside `args`, so the API server cannot tell that there are any."""
    given = entry.model_dump(
        by_alias=True, include={"args", "inputs", "timeout_seconds", "expires_seconds", "fair_key"}
    )
    for name, value in given.items():
        if value:
            raise ValueError(
                f"{name}={value!r:.80} stands beside {field}, where no job gets it. Move it to the jobs."
            )
