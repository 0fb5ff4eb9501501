"""Signals to the workers. Each has a stamp: Redis's time in milliseconds, always rising."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from towline.model import units
from towline.store.scripts import Script
from towline.store.section import Section

Signal = Literal["interrupt", "restart"]


class SignalRequest(TypedDict):
    signal: Signal
    queues: Sequence[str] | None


class SignalReply(TypedDict):
    stamp: str


SIGNAL = Script[SignalRequest, SignalReply]("worker.signal")


class Signals(Section):
    async def send(self, signal: Signal, queues: Sequence[str] = ()) -> float:
        """A restart may name `queues`, and is then only for the workers that serve one of them."""
        reply = await SIGNAL.call(
            self._transport,
            {"signal": signal, "queues": [units.key_name("queue", each) for each in queues] or None},
        )
        return float(reply["stamp"])

    async def last(self, signal: Signal) -> float | None:
        at = (await self._index("signals")).get(signal)
        return None if at is None else float(at)
