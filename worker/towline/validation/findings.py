"""What reading or checking a manifest has to say about it, and where in which file."""

from dataclasses import dataclass, field
from typing import Any, Literal

FieldPath = tuple[str | int, ...]
Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    severity: Severity
    file: str
    message: str
    line: int | None = None
    document: int | None = None
    resource: str | None = None
    field: str | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        within = self.document and f"document {self.document}" + (
            f" ({self.resource})" if self.resource else ""
        )
        return ": ".join(part for part in (place, self.severity, within, self.field, self.message) if part)


@dataclass
class Document:
    """One object of a file, as the JSON that kubectl would send."""

    file: str
    number: int  # from 1, among those of its file that are not empty
    body: Any = None
    lines: dict[FieldPath, int] = field(default_factory=dict)
    within: FieldPath = ()  # where it stands in a List

    @property
    def resource(self) -> str | None:
        match self.body:
            case {"kind": str(kind), "metadata": {"name": str(name)}}:
                return f"{kind}/{name}"
            case {"kind": str(kind)}:
                return kind
        return None

    def finding(self, path: FieldPath, message: str, severity: Severity = "error") -> Finding:
        path = self.within + path
        enclosing = (path[:length] for length in range(len(path), -1, -1))
        line = next((self.lines[each] for each in enclosing if each in self.lines), None)
        dotted = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        return Finding(severity, self.file, message, line, self.number, self.resource, dotted[1:] or None)
