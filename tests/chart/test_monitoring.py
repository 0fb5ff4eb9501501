import json

import pytest
import yaml

from dev.chart import page, rendered
from dev.processes import Process, free_port
from dev.resources import queue
from dev.tools import program
from tests.operator_tests.test_desired import pod_template

KINDS = {"PodMonitor", "PrometheusRule", "ConfigMap"}
ALL_ON = (
    "monitoring.podMonitors=true,monitoring.alerts=true,monitoring.dashboard=true,monitoring.labels.team=sre"
)


@pytest.fixture
def manifests(offline):
    return rendered(offline, ALL_ON)


def of_kind(manifests, kind):
    return [manifest for manifest in manifests if manifest["kind"] == kind]


class Prometheus(Process):
    """It exits on a rule that `promtool check rules` would refuse. conda-forge's package lacks that tool."""

    def __init__(self, folder, rules):
        self.port = free_port()
        (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
        (folder / "prometheus.yml").write_text("rule_files: [rules.yaml]")
        argv = [program("prometheus"), f"--web.listen-address=127.0.0.1:{self.port}"]
        super().__init__(argv, log=folder / "prometheus.log", cwd=folder)

    def is_ready(self):
        return bool(page(self.port, "/-/ready"))


def test_it_is_all_off_by_default_and_takes_labels(offline, manifests):
    assert KINDS.isdisjoint(manifest["kind"] for manifest in rendered(offline))
    assert {it["kind"] for it in manifests if it["metadata"].get("labels", {}).get("team") == "sre"} == KINDS


def test_the_pod_monitors_find_the_pods_and_their_ports(manifests):
    pods = of_kind(manifests, "Deployment")[0]["spec"]["template"], pod_template(queue())

    for monitor, pod in zip(of_kind(manifests, "PodMonitor"), pods, strict=True):
        (endpoint,), (port,) = monitor["spec"]["podMetricsEndpoints"], pod["spec"]["containers"][0]["ports"]
        assert monitor["spec"]["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        assert endpoint["port"] == port["name"]


def test_prometheus_reads_the_alerts_and_the_dashboards_queries(manifests, tmp_path):
    rules = of_kind(manifests, "PrometheusRule")[0]["spec"]
    dashboard = json.loads(of_kind(manifests, "ConfigMap")[0]["data"]["towline.json"])
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    recorded = [{"record": "panel", "expr": query.replace("$__rate_interval", "5m")} for query in queries]
    rules["groups"].append({"name": "dashboard", "rules": recorded})

    with Prometheus(tmp_path, rules) as prometheus:
        loaded = json.loads(page(prometheus.port, "/api/v1/rules"))["data"]["groups"]

    assert sum(len(group["rules"]) for group in loaded) == sum(len(it["rules"]) for it in rules["groups"])
