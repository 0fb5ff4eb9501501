"""kubectl and helm, bound to one named cluster so that the user's current context is never touched."""

import json
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from dev.tools import program


class CommandError(Exception):
    """kubectl or helm failed; the message is what it printed."""


@dataclass(frozen=True)
class Kubectl:
    kubeconfig: Path
    namespace: str = "default"

    def __call__(self, *args: str | Path, stdin: str | None = None) -> str:
        return self._run("kubectl", *args, stdin=stdin)

    def within(self, namespace: str) -> Self:
        return replace(self, namespace=namespace)

    def apply(self, manifest: str | Mapping[str, Any], *flags: str) -> str:
        text = manifest if isinstance(manifest, str) else json.dumps(manifest)
        return self("apply", "--filename=-", *flags, stdin=text)

    def get(self, *args: str) -> Any:
        return json.loads(self("get", *args, "--output=json"))

    def helm(self, *args: str | Path) -> str:
        return self._run("helm", *args)

    def _run(self, name: str, *args: str | Path, stdin: str | None = None) -> str:
        argv = [program(name), f"--kubeconfig={self.kubeconfig}", f"--namespace={self.namespace}", *args]
        result = subprocess.run(argv, input=stdin, capture_output=True, text=True)
        if result.returncode:
            raise CommandError(result.stderr or result.stdout)
        return result.stdout


def true_conditions(resource: Any) -> dict[str, Any]:
    """Return the conditions that hold, by type."""
    conditions = resource["status"].get("conditions", [])
    return {condition["type"]: condition for condition in conditions if condition["status"] == "True"}
