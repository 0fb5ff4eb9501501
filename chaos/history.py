"""All that a run left behind for the checks, and which fault can account for which run of a job."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from chaos.journal import Enqueue, Note, Run
from chaos.orders import RETRY_AFTER, work_of

if TYPE_CHECKING:  # Release 0.1.0 imports this file too, and has them elsewhere.
    from towline.model.records import GroupStatus, ScheduleStatus

SETTLE_SECONDS = 3  # An undisturbed worker has settled a job this long after its end, even on a busy machine.


class Effect(Enum):
    """The most that a fault is allowed to do."""

    NONE = auto()
    DELAYS = auto()  # results reach Redis late
    ENDS_PROCESS = auto()  # job processes die or lose their claims, and what they had not settled runs again
    STALLS = auto()  # the machine stood still, which delays results and may cost a worker its claims
    REWINDS = auto()  # Redis forgets its latest writes


@dataclass(frozen=True, slots=True)
class Fault:
    kind: str
    effect: Effect
    began: float
    ended: float
    pid: int | None = None  # the job process that it touched, or the supervisor of all that it did


class Failed(NamedTuple):
    job: str  # its name
    reason: str


@dataclass(frozen=True, slots=True)
class Aftermath:
    """What Redis and the machine held once all was quiet."""

    failures: Mapping[str, Failed] = field(default_factory=dict)  # by token
    groups: Mapping[str, GroupStatus] = field(default_factory=dict)
    schedules: Mapping[str, ScheduleStatus] = field(default_factory=dict)
    unfinished: Sequence[str] = ()
    leaks: Sequence[str] = ()
    miscounts: Sequence[str] = ()
    results: Mapping[str, tuple[int, float]] = field(default_factory=dict)  # by job id
    evicted: Container[str] = ()  # ids
    resources: Mapping[str, Any] = field(default_factory=dict)  # each Batch's and Chain's status, by name


@dataclass(frozen=True)
class History:
    enqueues: Sequence[Enqueue]
    runs: Mapping[str, Sequence[Run]]  # by token
    faults: Sequence[Fault]
    aftermath: Aftermath
    notes: Sequence[Note] = ()

    def enqueues_of(self, work: str) -> list[Enqueue]:
        return [each for each in self.enqueues if work_of(each.order.name) == work]

    def notes_of(self, work: str) -> list[Note]:
        return [each for each in self.notes if work_of(each.name) == work]

    def runs_of(self, token: str) -> Sequence[Run]:
        return self.runs.get(token, ())

    def kept_runs(self, token: str) -> list[Run]:
        """Those that no failover can have struck from Redis's memory."""
        return [run for run in self.runs_of(token) if not self.rewind_of(run)]

    def sure_runs(self, token: str) -> list[Run]:
        """Those whose result must have counted."""
        return [run for run in self.runs_of(token) if not self.excuse_for(run)]

    def excuse_for(self, run: Run) -> Fault | None:
        """The fault that may have kept this run's result from counting."""
        return self.ending_of(run) or self.rewind_of(run)

    def ending_of(self, run: Run) -> Fault | None:
        """The fault that ended this run's process before its result was sure to be in Redis."""
        return self._first_to_catch(
            run, [*self._endings.get(run.pid, ()), *self._endings.get(run.supervisor, ())]
        )

    def rewind_of(self, run: Run) -> Fault | None:
        return self._first_to_catch(run, self._rewinds)

    def may_be_forgotten(self, moment: float) -> bool:
        """Whether a failover can have undone what Redis did then."""
        return self.rewind_of(Run("", 0, 0, moment, moment)) is not None

    def finishes(self, token: str) -> list[float]:
        """When the job's runs ended."""
        return [run.ended for run in self.runs_of(token) if run.ended]

    def first_start(self, token: str) -> float:
        return min((run.began for run in self.kept_runs(token)), default=math.inf)

    def held_until(self, run: Run) -> float:
        """Until when the run was sure to have its claim, and so its limits."""
        ending = self.ending_of(run)
        return min(run.ended or math.inf, ending.began if ending else math.inf)

    def is_counted(self, token: str, stamp: Sequence[float] | None) -> bool:
        """Whether the run that gave this process id and time can be the one whose result counted."""
        return stamp is not None and any(
            run.pid == stamp[0] and run.began <= stamp[1] + 1e-6 <= (run.ended or 0) + 2e-6
            for run in self.sure_runs(token) or self.runs_of(token)
        )

    def repeats(self, tokens: Iterable[str], attempts: int = 1, *, unsure_id: bool = False) -> Iterator[str]:
        """Describes each of the jobs that ran more often than the faults explain.

        With `unsure_id`, the id depends on what Redis has done before, so a failover may change it.
        """
        for token in tokens:
            runs = self.runs_of(token)
            if any(run.attempt > attempts for run in runs):
                yield f"{token} spent a try that no exception or timeout called for: {runs}"
            if len(runs) < 2:
                continue
            sure = [run.attempt for run in self.sure_runs(token)]
            if len({run.job_id for run in (self.kept_runs(token) if unsure_id else runs)}) > 1:
                yield f"{token} was enqueued more than once: {runs}"
            elif len(sure) > len(set(sure)):
                yield f"{token} ran again with no fault to explain it: {runs}"

    def _first_to_catch(self, run: Run, faults: Sequence[tuple[Fault, float]]) -> Fault | None:
        for fault, settled_until in faults:
            # A worker finds out that it has lost its claims only at its next call.
            if run.began < fault.ended + SETTLE_SECONDS and (run.ended or math.inf) > settled_until:
                return fault
        return None

    @cached_property
    def _rewinds(self) -> list[tuple[Fault, float]]:
        return [(fault, self._settled_until(fault)) for fault in self._with(Effect.REWINDS)]

    @cached_property
    def _endings(self) -> dict[int, list[tuple[Fault, float]]]:
        endings = defaultdict(list)
        for fault in [*self._with(Effect.ENDS_PROCESS), *self._fatal_stalls()]:
            assert fault.pid
            endings[fault.pid].append((fault, self._settled_until(fault)))
        return endings

    def _fatal_stalls(self) -> Iterator[Fault]:
        """A stall accounts only for a job process that was last heard of soon after it."""
        stalls = self._with(Effect.STALLS)
        last_heard: dict[int, float] = defaultdict(float)
        for runs in self.runs.values() if stalls else ():
            for run in runs:
                last_heard[run.pid] = max(last_heard[run.pid], run.ended or run.began)
        for stall in stalls:
            lapsed_by = stall.ended + RETRY_AFTER
            for pid, moment in last_heard.items():
                if stall.began - SETTLE_SECONDS < moment < lapsed_by + SETTLE_SECONDS:
                    yield Fault(stall.kind, Effect.ENDS_PROCESS, stall.began, lapsed_by, pid)

    def _settled_until(self, fault: Fault) -> float:
        """Jobs that had ended by this time were settled before the fault."""
        moment = fault.began
        for delay in sorted(self._with(Effect.DELAYS, Effect.STALLS), key=lambda each: -each.began):
            if self._overlap(delay.pid, fault.pid) and delay.began < moment < delay.ended + SETTLE_SECONDS:
                moment = delay.began
        return moment - SETTLE_SECONDS

    def _overlap(self, delayed: int | None, ended: int | None) -> bool:
        return delayed in (None, ended) or not self._parents.isdisjoint([(delayed, ended), (ended, delayed)])

    @cached_property
    def _parents(self) -> set[tuple[int, int]]:
        return {(run.pid, run.supervisor) for runs in self.runs.values() for run in runs}

    def _with(self, *effects: Effect) -> list[Fault]:
        return [fault for fault in self.faults if fault.effect in effects]
