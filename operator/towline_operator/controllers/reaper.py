"""Removes what deleted namespaces left in the chart's Valkey. So a deletion never has to wait."""

from towline_operator.accounts import Accounts
from towline_operator.control.work_queue import WorkQueue
from towline_operator.desired.blocked import Blocked
from towline_operator.kube import Refused
from towline_operator.tenants import Tenants

SURVEY_SECONDS = 300
AGAIN_SECONDS = 2


class Reaper:
    def __init__(self, accounts: Accounts, tenants: Tenants, work: WorkQueue) -> None:
        self._accounts = accounts
        self._tenants = tenants
        self._work = work

    async def survey(self, *_: str) -> float:
        """Catches up on what no watch has told, such as a deletion while the operator was down."""
        granted = self._tenants.granted()
        try:
            recorded = await self._accounts.namespaces()
        except Blocked:
            return AGAIN_SECONDS
        for namespace in recorded:
            self._work.wake(self.reap, namespace)
        for namespace in granted.difference(recorded):  # Redis has lost its data, and kept its users.
            self._tenants.grant_again(namespace)
        return SURVEY_SECONDS

    async def reap(self, namespace: str, _: str) -> float | None:
        try:
            return AGAIN_SECONDS if await self._accounts.close_if_deleted(namespace) else None
        except Blocked:
            return AGAIN_SECONDS
        except Refused:  # With rights in single namespaces, a deleted one looks like one that is not ours.
            return None
