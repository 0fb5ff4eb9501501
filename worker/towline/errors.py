"""What Towline raises."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from towline.model.records import JobStatus


class TowlineError(Exception):
    """The base of every error that Towline raises."""


class InvalidArguments(TowlineError, ValueError):
    """A job's arguments do not fit its signature, or cannot travel as JSON."""


class InvalidPlan(TowlineError, ValueError):
    """What the members of a batch or a chain depend on cannot be met. Nothing was written."""


class QueueFull(TowlineError):
    """The queue holds as many jobs as it may. The refused jobs were not enqueued."""


class NotFound(TowlineError, LookupError):
    """No job, batch or chain has this id, or it has expired."""


class JobFailed(TowlineError):
    """The job has no result, since it failed or was cancelled. `status` says how it ended."""

    def __init__(self, message: str, status: JobStatus | None = None) -> None:
        super().__init__(message)
        self.status = status


class NotKept(TowlineError):
    """The job has no `keep`, so its result is discarded."""


class AlreadyFinished(TowlineError):
    """The batch's last job has ended, so it takes no more."""


class NotRetryable(TowlineError):
    """The batch, chain or job cannot be retried as it stands."""


class PermitExpired(TowlineError):
    """A mover of SQL rows was too slow. The rows stay in the table."""


class RedisError(TowlineError):
    """Redis did not do what was asked. The text never holds a password."""


class RedisUnavailable(RedisError):
    """Redis could not be reached."""


class OutcomeUnknown(RedisUnavailable):
    """A call was sent and its reply was lost, so it may or may not have taken effect."""


class RedisRefused(RedisError):
    """Redis refused the password, or the user may not run a command."""


class RedisFull(RedisError):
    """Redis has no more memory for this namespace. Nothing was written, and workers can still drain it."""


class FormatMismatch(RedisError):
    """The namespace's keys were written by a release with a newer storage format."""
