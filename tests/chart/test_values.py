import pytest
import yaml

from dev.chart import CHART, IMAGE, helm_release
from dev.kubectl import CommandError, Kubectl
from dev.tools import ROOT


@pytest.fixture
def offline(tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.touch()
    return Kubectl(kubeconfig, "jobs")


def render(kubectl, *settings):
    text = helm_release(kubectl, "template", *(f"--set={setting}" for setting in settings))
    return {manifest["kind"]: manifest for manifest in yaml.safe_load_all(text)}


def environment(workload):
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    return {variable["name"]: variable.get("value") or variable["valueFrom"] for variable in container["env"]}


def test_the_chart_passes_helm_lint(offline):
    assert "0 chart(s) failed" in offline.helm("lint", "--strict", CHART, *IMAGE)


def test_the_chart_carries_the_current_crds():
    def contents(folder):
        return {path.name: path.read_text() for path in folder.glob("*.yaml")}

    assert contents(CHART / "files/crds") == contents(ROOT / "crds"), "Run `make crds`."


@pytest.mark.parametrize("value", ["image.repository", "valkey.resources.limits.memory"])
def test_a_missing_value_is_named(offline, value):
    with pytest.raises(CommandError, match=f"{value} is empty"):
        render(offline, f"{value}=")


def test_a_tag_of_digits_stays_as_written(offline):
    pod = render(offline, "image.tag=20270102")["Deployment"]["spec"]["template"]

    assert pod["spec"]["containers"][0]["image"] == "towline:20270102"


def test_the_operator_finds_valkey_and_gets_the_password_by_reference(offline):
    settings = environment(render(offline)["Deployment"])

    assert settings["TOWLINE_OPERATOR_REDIS_URL"] == "redis://towline-valkey.jobs.svc:6379"
    assert settings["TOWLINE_OPERATOR_REDIS_PASSWORD"]["secretKeyRef"]["name"] == "towline-valkey"


def test_an_existing_secret_replaces_the_generated_one(offline):
    manifests = render(offline, "valkey.existingSecret=mine")

    mine = {"secretKeyRef": {"name": "mine", "key": "password"}}
    assert "Secret" not in manifests
    assert environment(manifests["Deployment"])["TOWLINE_OPERATOR_REDIS_PASSWORD"] == mine
    assert environment(manifests["StatefulSet"])["VALKEYCLI_AUTH"] == mine


def test_without_valkey_the_operator_manages_no_redis(offline):
    manifests = render(offline, "valkey.enabled=false")

    assert manifests.keys().isdisjoint({"Secret", "Service", "StatefulSet"})
    assert environment(manifests["Deployment"]).keys() == {
        "TOWLINE_OPERATOR_NAMESPACE",
        "TOWLINE_OPERATOR_LEASE",
    }
