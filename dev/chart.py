"""Install the chart as a user would, in namespaces that admit only `restricted` pods."""

from pathlib import Path

from dev.kubectl import Kubectl
from dev.tools import ROOT

CHART = ROOT / "charts/towline"
IMAGE = ("--set=image.repository=towline", "--set=image.tag=dev")


def restricted_namespace(kubectl: Kubectl, name: str) -> Kubectl:
    metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    kubectl.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    return kubectl.within(name)


def helm_release(kubectl: Kubectl, verb: str, *flags: str, chart: Path = CHART) -> str:
    """Run `helm install`, `upgrade` or `template` for the release `towline`."""
    return kubectl.helm(verb, "towline", chart, *IMAGE, *flags)
