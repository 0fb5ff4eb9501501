"""Signals to every worker of the namespace. Each has a stamp: Redis's time in milliseconds, always rising."""

from typing import Literal

from typing_extensions import TypedDict

from towline.store.scripts import Script
from towline.store.section import Section

Signal = Literal["interrupt", "restart"]


class SignalRequest(TypedDict):
    signal: Signal


class SignalReply(TypedDict):
    stamp: str


SIGNAL = Script[SignalRequest, SignalReply]("worker.signal")


class Signals(Section):
    async def send(self, signal: Signal) -> float:
        return float((await SIGNAL.call(self._transport, {"signal": signal}))["stamp"])

    async def last(self, signal: Signal) -> float | None:
        at = (await self._index("signals")).get(signal)
        return None if at is None else float(at)
