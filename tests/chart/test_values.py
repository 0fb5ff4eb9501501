import pytest

from dev.chart import CHART, IMAGE, rendered
from dev.kubectl import CommandError
from dev.tools import ROOT


def render(kubectl, *settings):
    return {manifest["kind"]: manifest for manifest in rendered(kubectl, *settings)}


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


@pytest.mark.parametrize("setting", ["operator.replica=3", "valkey.enabled=no", "watchNamespaces=shop"])
def test_the_schema_refuses_a_typo_and_a_wrong_type(offline, setting):
    with pytest.raises(CommandError, match=setting.partition("=")[0].rpartition(".")[2]):
        render(offline, setting)


def test_the_registry_the_pull_secrets_and_the_placement_reach_the_pods(offline):
    placement = [
        "nodeSelector.pool={0}",
        "tolerations[0].key={0}",
        "priorityClassName={0}",
        "podAnnotations.of={0}",
    ]
    manifests = render(
        offline,
        "imageRegistry=registry.example.com/mirror",
        "imagePullSecrets[0].name=login",
        *(f"{part}.{setting.format(part)}" for part in ("operator", "valkey") for setting in placement),
    )

    for pod, part in [
        (manifests["Deployment"]["spec"]["template"], "operator"),
        (manifests["StatefulSet"]["spec"]["template"], "valkey"),
        (manifests["Pod"], "operator"),
    ]:
        spec = pod["spec"]
        assert spec["containers"][0]["image"].startswith("registry.example.com/mirror/")
        assert spec["imagePullSecrets"] == [{"name": "login"}]
        assert (spec["nodeSelector"], spec["tolerations"]) == ({"pool": part}, [{"key": part}])
        assert spec["priorityClassName"] == part
    assert manifests["StatefulSet"]["spec"]["template"]["metadata"]["annotations"] == {"of": "valkey"}


def test_the_budget_covers_the_operators_pods(offline):
    manifests = render(offline)

    assert manifests["PodDisruptionBudget"]["spec"]["selector"] == manifests["Deployment"]["spec"]["selector"]


def test_with_watched_namespaces_nothing_need_be_cluster_wide(offline):
    manifests = rendered(offline, "watchNamespaces={shop,jobs}", "installCRDs=false")

    assert {manifest["metadata"].get("namespace") for manifest in manifests} == {"shop", "jobs"}
    assert not any(manifest["kind"].startswith("Cluster") for manifest in manifests)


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
    assert render(offline, "valkey.existingSecret=mine") == manifests  # So a sync changes nothing.
    assert environment(manifests["Deployment"])["TOWLINE_OPERATOR_REDIS_PASSWORD"] == mine
    assert environment(manifests["StatefulSet"])["VALKEYCLI_AUTH"] == mine


def test_without_valkey_the_operator_manages_no_redis(offline):
    manifests = render(offline, "valkey.enabled=false")

    assert manifests.keys().isdisjoint({"Secret", "StatefulSet"})
    assert environment(manifests["Deployment"]).keys() == {
        "TOWLINE_OPERATOR_NAMESPACE",
        "TOWLINE_OPERATOR_LEASE",
    }
