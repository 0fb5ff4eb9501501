"""How a reconciler says that it can go no further."""

from towline.manifests.conditions import Summary


class Blocked(Exception):
    def __init__(self, summary: Summary) -> None:
        super().__init__(summary.message)
        self.summary = summary
