"""Install the chart as a user would, in namespaces that admit only `restricted` pods."""

from pathlib import Path
from typing import Any

import yaml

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


def rendered(kubectl: Kubectl, *settings: str) -> list[Any]:
    """The manifests that the chart makes of these values, each given as for `--set`."""
    text = helm_release(kubectl, "template", *(f"--set={setting}" for setting in settings))
    return list(filter(None, yaml.safe_load_all(text)))
