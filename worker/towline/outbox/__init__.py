"""Enqueues inside a SQL transaction: a table, and the relay that moves its rows into Redis.

SQLAlchemy and Django are optional, so each is imported only once it is known to be in use.
"""

from collections.abc import Iterable

from towline.model.plans import Plan
from towline.outbox import inserts
lazy from towline.client.connection import Client


class Outbox:
    """Adds jobs to the application's own transaction, so that they exist if and only if it commits.

    `connection` is a SQLAlchemy session or connection, or Django's connection. Nothing here needs Redis.
    """

    def __init__(self, client: Client) -> None:
        self._client = client

    def add(self, connection: object, plan: Plan) -> str:
        """Returns the id that the job, batch or chain will have."""
        return self.add_many(connection, [plan])[0]

    async def aadd(self, connection: object, plan: Plan) -> str:
        return (await self.aadd_many(connection, [plan]))[0]

    def add_many(self, connection: object, plans: Iterable[Plan]) -> list[str]:
        """Adds a thousand to a statement."""
        rows = inserts.rows_for(plans, self._client.namespace)
        inserts.write(connection, rows)
        return [row.job_id for row in rows]

    async def aadd_many(self, connection: object, plans: Iterable[Plan]) -> list[str]:
        rows = inserts.rows_for(plans, self._client.namespace)
        await inserts.awrite(connection, rows)
        return [row.job_id for row in rows]
