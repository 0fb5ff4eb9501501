"""What the kinds that run a group of jobs once have in common: their controls and their status."""

from pydantic import Field

from towline.manifests.resource import GROUP, Column, Model, Rule, Status, ready

RUN_ANNOTATION = f"{GROUP}/run"

COLUMNS = (
    Column("Status", ready("reason")),
    Column("Queue", ".spec.queue"),
    Column("Progress", ".status.progress", "integer"),
    Column("Total", ".status.totalJobs", "integer"),
    Column("Succeeded", ".status.succeededJobs", "integer"),
    Column("Failed", ".status.failedJobs", "integer"),
    Column("Skipped", ".status.skippedJobs", "integer", wide=True),
    Column("Age", ".metadata.creationTimestamp", "date"),
    Column("Message", ready("message"), wide=True),
)


def sealed(field: str) -> Rule:
    """Refuse every edit of a field of the spec, once the operator has set status.sealed."""
    new, old = f"self.spec.{field}", f"oldSelf.spec.{field}"
    return Rule(
        f"!oldSelf.status.sealed || (has({new}) ? has({old}) && {new} == {old} : !has({old}))",
        f".spec.{field}",
        "cannot be changed once the run has started: delete and create it again, or use a new name",
    )


class Controls(Model):
    cancel: bool = False
    """Set it to skip the jobs that have not started. Setting it back to false resumes nothing."""
    retry_generation: int = Field(default=0, ge=0, le=2**31 - 1)
    """Raise it to run the failed and the skipped jobs again, once the run has finished."""

    @classmethod
    def work_fields(cls) -> list[str]:
        """The manifest's names of the fields that say what runs: all but the controls."""
        return [
            str(field.alias) for name, field in cls.model_fields.items() if name not in Controls.model_fields
        ]


class Failure(Model):
    id: str
    """The job's id."""
    job: str
    """The job's name."""
    arguments: str
    """The job's arguments as JSON, cut short if they are long."""
    reason: str
    """The kind of failure, in one word."""
    error: str
    """What went wrong, cut short if it is long."""
    pod: str
    """The pod that ran the job."""


class GroupStatus(Status):
    """What the operator last saw of the run. Callbacks are not counted."""

    run: str | None = None
    """The run's id, which app.find_batch takes."""
    spec_digest: str | None = None
    """Identifies the spec that the run started with, apart from cancel and retryGeneration."""
    sealed: bool = False
    """Whether the API server refuses edits to that spec. If not, an edit is reported as SpecEdited."""
    retry_generation: int | None = None
    """The highest spec.retryGeneration that has been acted on. Only a higher one retries."""
    total_jobs: int | None = None
    """The sum of the pending, succeeded, failed and skipped jobs."""
    pending_jobs: int | None = None
    """Jobs that are waiting or running."""
    succeeded_jobs: int | None = None
    """Jobs that succeeded."""
    failed_jobs: int | None = None
    """Jobs that failed on their last try."""
    skipped_jobs: int | None = None
    """Jobs that did not run, because the run was cancelled."""
    progress: int | None = None
    """The share of the jobs that have ended, in percent, rounded down."""
    failures: list[Failure] = Field(default=[])
    """The first five failures."""
