"""Job queues on Kubernetes. Start with `towline.App`.

The lazy imports keep pydantic out of `towline --help` and the supervisor.
"""

from towline.errors import (
    AlreadyFinished,
    FormatMismatch,
    InvalidArguments,
    InvalidPlan,
    JobFailed,
    NotFound,
    NotKept,
    NotRetryable,
    OutcomeUnknown,
    QueueFull,
    RedisError,
    RedisFull,
    RedisRefused,
    RedisUnavailable,
    TowlineError,
)
from towline.model.backoff import Exponential
from towline.model.endings import Fail, Release, Retry
from towline.model.plans import Batch, Call, Chain, Plan, Range, call, outputs
from towline.model.records import FailedJob, Failure, GraphEntry, GroupStatus, JobStatus, Progress
lazy from towline.admin.queues import QueueHandle
lazy from towline.app import App
lazy from towline.client.groups import BatchHandle, ChainHandle
lazy from towline.client.handle import JobHandle, Receipt
lazy from towline.client.job import Job
lazy from towline.define.debounce import Debounce
lazy from towline.execution.context import RunningJob, current
lazy from towline.model.schedules import PastRun, ScheduleInfo, SkippedTicks

__all__ = [
    "AlreadyFinished",
    "App",
    "Batch",
    "BatchHandle",
    "Call",
    "Chain",
    "ChainHandle",
    "Debounce",
    "Exponential",
    "Fail",
    "FailedJob",
    "Failure",
    "FormatMismatch",
    "GraphEntry",
    "GroupStatus",
    "InvalidArguments",
    "InvalidPlan",
    "Job",
    "JobFailed",
    "JobHandle",
    "JobStatus",
    "NotFound",
    "NotKept",
    "NotRetryable",
    "OutcomeUnknown",
    "PastRun",
    "Plan",
    "Progress",
    "QueueFull",
    "QueueHandle",
    "Range",
    "Receipt",
    "RedisError",
    "RedisFull",
    "RedisRefused",
    "RedisUnavailable",
    "Release",
    "Retry",
    "RunningJob",
    "ScheduleInfo",
    "SkippedTicks",
    "TowlineError",
    "call",
    "current",
    "outputs",
]
