"""How a reconciler says that it can go no further."""

from towline.manifests.conditions import Verdict


class Blocked(Exception):
    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.message)
        self.verdict = verdict
