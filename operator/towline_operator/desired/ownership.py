"""Records which installation owns a namespace's keys, because namespaces' names are reused."""

from typing import NamedTuple, Self


class Ownership(NamedTuple):
    installation: str
    namespace_uid: str

    @classmethod
    def parse(cls, text: str) -> Self:
        installation, _, namespace_uid = text.partition(" ")
        return cls(installation, namespace_uid)

    def __str__(self) -> str:
        return f"{self.installation} {self.namespace_uid}"

    def has_ended(self, installation: str, uid_now: str | None) -> bool:
        """Only the installation that recorded a namespace can know that it is gone."""
        return self.installation == installation and self.namespace_uid != uid_now
