import shutil

import pytest
import yaml

from dev.chart import CHART, helm_release, restricted_namespace
from dev.kubectl import CommandError, Kubectl
from dev.servers import ApiServer


@pytest.fixture
def api_server(tmp_path):
    """A server of its own, since a release owns the CRDs of its whole cluster."""
    with ApiServer(tmp_path / "api-server") as server:
        yield server


@pytest.fixture
def kubectl(api_server):
    kubectl = restricted_namespace(api_server.kubectl, "towline")
    helm_release(kubectl, "install")
    return kubectl


def password(kubectl):
    return kubectl.get("secret/towline-valkey")["data"]["password"]


def secret(name):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}


def test_every_pod_passes_the_restricted_level(kubectl):
    workloads = kubectl.get("deployments,statefulsets")["items"]

    assert len(workloads) == 2
    for workload in workloads:
        spec = workload["spec"]["template"]["spec"]
        claims = [claim["metadata"]["name"] for claim in workload["spec"].get("volumeClaimTemplates", [])]
        spec.setdefault("volumes", []).extend({"name": name, "emptyDir": {}} for name in claims)
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec}
        assert "created" in kubectl.apply(pod, "--dry-run=server")


def test_an_upgrade_changes_the_crds_and_keeps_the_password(kubectl, tmp_path):
    before = password(kubectl)
    newer = shutil.copytree(CHART, tmp_path / "newer")
    path = newer / "files/crds/queues.towline.dev.yaml"
    definition = yaml.safe_load(path.read_text())
    definition["spec"]["names"]["shortNames"] = ["pool"]
    path.write_text(yaml.safe_dump(definition))

    helm_release(kubectl, "upgrade", chart=newer)

    assert kubectl.get("crd/queues.towline.dev")["spec"]["names"]["shortNames"] == ["pool"]
    assert password(kubectl) == before


def test_resources_and_the_password_outlive_the_release(kubectl):
    kubectl("wait", "--for=condition=Established", "crds", "--all")
    kubectl.apply(
        {"apiVersion": "towline.dev/v1alpha1", "kind": "Queue", "metadata": {"name": "mail"}, "spec": {}}
    )
    before = password(kubectl)

    kubectl.helm("uninstall", "towline")
    assert kubectl.get("deployments,statefulsets")["items"] == []
    helm_release(kubectl, "install")

    assert kubectl("get", "queues", "--output=name") == "queue.towline.dev/mail\n"
    assert password(kubectl) == before


def test_the_operator_reaches_only_its_own_secrets_and_lease(api_server, kubectl):
    operator = Kubectl(api_server.kubeconfig_for("towline-operator", "towline"))

    operator.apply(secret("towline-redis"), "--server-side")
    assert len(operator.get("secrets", "-A", "--field-selector=metadata.name=towline-redis")["items"]) == 1

    for refused in [
        lambda: operator.get("secrets"),
        lambda: operator.get("secret/database"),
        lambda: operator.apply(secret("database"), "--server-side"),
        lambda: operator.get("lease/towline"),
        lambda: operator.within("towline").get("lease/another"),
    ]:
        with pytest.raises(CommandError, match="forbidden"):
            refused()
