"""A limit on how often jobs start, across the fleet."""

from towline.define import templates
from towline.define.arguments import Codec
from towline.define.gates import Check, Gate, take_or_wait
from towline.execution.context import RunningJob
from towline.model import limits, units
from towline.model.units import Duration


class RateLimited(Gate):
    """Never more than `limit` admissions in any `per` seconds, among all the jobs that use `key`.

    The rest wait in line, and spend no try.
    """

    def __init__(self, key: templates.Key, limit: int, per: Duration) -> None:
        self._key = key
        self._limit = units.count("limit", limit)
        self._per = units.seconds("per", per, positive=True)

    def for_job(self, codec: Codec) -> Check:
        key_of = templates.key_of("RateLimited key", self._key, codec)

        async def check(job: RunningJob) -> None:
            # Limits of one key but two lengths, such as a second's and a day's, each keep their own count.
            name = f"{key_of(job.arguments)}|{self._limit}/{self._per:g}"
            await take_or_wait(job, limits.rate(name, self._limit, self._per))

        return check
