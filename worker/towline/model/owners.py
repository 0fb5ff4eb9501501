"""Kept in Redis with a run or a schedule, so that a sweep can tell whether its resource still exists."""

from typing import NamedTuple, Self


class Owner(NamedTuple):
    installation: str
    kind: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        installation, _, resource = text.partition(" ")
        kind, _, name = resource.partition("/")
        return cls(installation, kind, name)

    def __str__(self) -> str:
        return f"{self.installation} {self.kind}/{self.name}"

    @property
    def resource(self) -> str:
        """As kubectl names it, such as batch/import-42."""
        return f"{self.kind.lower()}/{self.name}"
