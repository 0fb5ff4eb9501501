"""At most so many jobs at a time for each key, across the fleet."""

from towline.define import templates
from towline.define.arguments import Codec
from towline.define.gates import Check, Gate, holds, take_or_wait
from towline.execution.context import RunningJob
from towline.model import limits, units


class Concurrency(Gate):
    """A place lives as long as the claim. The other jobs wait in line, and spend no try.

    `key` is a template over the arguments or a function of them. With `shared`, jobs of other names that
    use the same key count too.
    """

    def __init__(self, key: templates.Key, limit: int, *, shared: bool = False) -> None:
        self._key = key
        self._limit = units.count("limit", limit)
        self._shared = shared

    def limit_for_claim(self, codec: Codec) -> templates.OfArguments[str]:
        key_of = templates.key_of("Concurrency key", self._key, codec)
        scope = "concurrency" if self._shared else templates.scope("concurrency", codec.job)
        return lambda arguments: limits.concurrency(f"{scope}|{key_of(arguments)}", self._limit)

    def for_job(self, codec: Codec) -> Check:
        limit_of = self.limit_for_claim(codec)

        async def check(job: RunningJob) -> None:
            if not holds(job, limit := limit_of(job.arguments)):
                await take_or_wait(job, limit)

        return check
