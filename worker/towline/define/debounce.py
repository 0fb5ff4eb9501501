"""Merges a burst of calls into one."""

from typing import TYPE_CHECKING, Any

from towline.define import templates
from towline.define.arguments import Codec
from towline.model import units
from towline.model.claims import Outcome
from towline.model.endings import Ended
from towline.model.units import Duration

if TYPE_CHECKING:
    from towline.execution.context import RunningJob


class Debounce:
    """Of the calls with one `key`, only the last one's arguments run, `wait` after that call.

    With `max_wait`, the job runs no later than that after the first call. A call that comes once the job is
    due or running starts another.
    """

    def __init__(self, key: templates.Key = "", *, wait: Duration, max_wait: Duration | None = None) -> None:
        self.key = key
        self.wait = units.seconds("wait", wait, positive=True)
        self.max_wait = units.LONGEST_SECONDS if max_wait is None else units.seconds("max_wait", max_wait)
        if self.max_wait < self.wait:
            raise ValueError(
                f"max_wait={max_wait!r} is shorter than wait={wait!r}. Raise it, or leave it out."
            )


class Debouncing:
    """A Debounce for one job."""

    def __init__(self, debounce: Debounce, codec: Codec) -> None:
        if not isinstance(debounce, Debounce):
            raise TypeError(
                f'debounce={debounce!r} is not allowed. Give towline.Debounce("{{key}}", wait=5).'
            )
        self._key_of = templates.key_of("Debounce key", debounce.key, codec)
        self._scope = templates.scope("debounce", codec.job)
        self._waits = f"{units.milliseconds(debounce.wait)} {units.milliseconds(debounce.max_wait)}"

    def header(self, arguments: dict[str, Any]) -> str:
        return f"{self._scope}|{self._key_of(arguments)} {self._waits}"

    async def check(self, job: RunningJob) -> None:
        """For a job that was enqueued by name, whose producer could not know."""
        if not (job.claim.group or "debounced" in job.claim.headers):
            raise Ended(Outcome("debounced", headers={"debounce": self.header(job.arguments)}))
