"""Word to every worker of the namespace. Times are Redis's, in milliseconds with a fraction."""

from typing import Literal

from towline.store.section import Section

Signal = Literal["interrupt", "restart"]


class Signals(Section):
    async def send(self, signal: Signal) -> float:
        return float((await self._ask("signal", signal=signal))["at"])

    async def last(self, signal: Signal) -> float | None:
        at = (await self._index("signals")).get(signal)
        return None if at is None else float(at)
