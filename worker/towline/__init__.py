"""Job queues on Kubernetes. Start with `towline.App`."""

import importlib
from typing import TYPE_CHECKING, Any

from towline.errors import (
    AlreadyFinished,
    Fail,
    FormatMismatch,
    InvalidArguments,
    NotFound,
    NotRetryable,
    OutcomeUnknown,
    QueueFull,
    RedisError,
    RedisFull,
    RedisRefused,
    RedisUnavailable,
    Release,
    TowlineError,
)
from towline.plans import Batch, Call, Chain, Plan, Range
from towline.records import FailedJob, Failure, GroupStatus, Receipt

if TYPE_CHECKING:
    from towline.app import App
    from towline.context import RunningJob, current
    from towline.handles import BatchHandle, ChainHandle
    from towline.jobs import Job

__all__ = [
    "AlreadyFinished",
    "App",
    "Batch",
    "BatchHandle",
    "Call",
    "Chain",
    "ChainHandle",
    "Fail",
    "FailedJob",
    "Failure",
    "FormatMismatch",
    "GroupStatus",
    "InvalidArguments",
    "Job",
    "NotFound",
    "NotRetryable",
    "OutcomeUnknown",
    "Plan",
    "QueueFull",
    "Range",
    "Receipt",
    "RedisError",
    "RedisFull",
    "RedisRefused",
    "RedisUnavailable",
    "Release",
    "RunningJob",
    "TowlineError",
    "current",
]

# Imported on first use, so that `towline --help` and the supervisor do not pay for pydantic.
_LAZY = {
    "App": "app",
    "RunningJob": "context",
    "current": "context",
    "BatchHandle": "handles",
    "ChainHandle": "handles",
    "Job": "jobs",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'towline' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"towline.{_LAZY[name]}"), name)
        return value
