"""Enqueues inside a SQL transaction: a table, and the relay that moves its rows into Redis."""

from towline.client import Client


class Outbox:
    def __init__(self, client: Client) -> None:
        self._client = client
