"""The Batch resource."""

from typing import Annotated, Literal

from pydantic import Field

from towline import plans
from towline.manifests.calls import Call, Entry, members
from towline.manifests.group import COLUMNS, Controls, GroupStatus, sealed
from towline.manifests.resource import QueueName, Resource, Rule

Callbacks = Annotated[list[Call], Field(max_length=plans.MAX_CALLBACKS)]


class BatchSpec(Controls):
    """The jobs to run. Once they have started, only cancel and retryGeneration can be edited."""

    rules = (
        Rule(
            "!has(self.maxFailures) || self.allowFailures",
            ".maxFailures",
            "needs allowFailures: true, because otherwise the first failure cancels the batch",
        ),
    )

    queue: QueueName
    """The queue of every job and callback that names none. A Queue must serve it."""
    jobs: list[Entry] = Field(max_length=1000)
    """The jobs, which run in parallel."""
    allow_failures: bool = False
    """Go on after a job has failed. The Batch still ends as Failed."""
    max_failures: int | None = Field(default=None, ge=0, le=2**31 - 1)
    """With allowFailures: cancel the batch once more jobs than this have failed. The default is 100000."""
    parallelism: int | None = Field(default=None, ge=1, le=2**31 - 1)
    """The most jobs of this batch that run at once, across all workers."""
    then: Callbacks = Field(default=[])
    """Jobs to run once every job has succeeded."""
    catch: Callbacks = Field(default=[])
    """Jobs to run at the first failure."""
    finally_: Callbacks = Field(default=[], alias="finally")
    """Jobs to run last, whatever the outcome."""

    @property
    def named_queues(self) -> set[str]:
        calls = (*self.jobs, *self.then, *self.catch, *self.finally_)
        return {call.queue or self.queue for call in calls}


class Batch(Resource):
    """Jobs that run once, in parallel, with callbacks for how they end."""

    plural = "batches"
    short_name = "tb"
    columns = COLUMNS
    rules = tuple(map(sealed, BatchSpec.work_fields()))

    kind: Literal["Batch"] = "Batch"
    spec: BatchSpec
    status: GroupStatus = GroupStatus()

    def to_plan(self) -> plans.Batch:
        """Raises ValueError for what a schema cannot check, such as arguments that are too large."""
        spec = self.spec
        return plans.Batch(
            members(spec.jobs),
            name=self.metadata.name,
            queue=spec.queue,
            allow_failures=spec.allow_failures,
            max_failures=plans.MAX_FAILURES if spec.max_failures is None else spec.max_failures,
            parallelism=spec.parallelism,
            then=[call.to_call() for call in spec.then],
            catch=[call.to_call() for call in spec.catch],
            finally_=[call.to_call() for call in spec.finally_],
        )
