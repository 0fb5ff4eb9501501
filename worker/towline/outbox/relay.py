"""Moves the table's rows into Redis, from a thread of a worker's supervisor."""

from towline.records import Trouble
from towline.store import Store


class Relay:
    def __init__(self, url: str, store: Store, *, retry_after: float, adaptive: bool) -> None:
        self.trouble: Trouble | None = None

    def start(self) -> None: ...

    def stop(self) -> None: ...
