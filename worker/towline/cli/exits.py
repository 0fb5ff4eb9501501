"""Exit codes, and the errors that lead to them."""

from enum import IntEnum

from towline.errors import RedisError, TowlineError
from towline.worker.settings import APP_FAILED as _APP_FAILED


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    APP_FAILED = _APP_FAILED
    UNREACHABLE = 4
    TIMED_OUT = 5
    INTERRUPTED = 130
    PIPE_CLOSED = 141


EXPLAINED = (
    "Exit codes: 0 done, 1 failed or refused, 2 wrong command line, 3 the application does not load, "
    "4 no access to Redis or the cluster, 5 timed out."
)


class UsageError(TowlineError):
    """The command line asks for something that cannot be done."""


class AppError(TowlineError):
    """The user's application cannot be imported or started."""


class ClusterError(TowlineError):
    """kubectl is missing, or the cluster did not answer or refused."""


class TimedOut(TowlineError):
    pass


def exit_for(error: Exception) -> Exit:
    match error:
        case UsageError():
            return Exit.USAGE
        case AppError():
            return Exit.APP_FAILED
        case ClusterError() | RedisError():
            return Exit.UNREACHABLE
        case TimedOut():
            return Exit.TIMED_OUT
    return Exit.FAILED
