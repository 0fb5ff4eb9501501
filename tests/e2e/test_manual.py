"""The manual's commands on a cluster. Each test goes on from the state that the one before has left."""

import json
import shutil
from pathlib import Path

import pytest

import towline
from dev.kubectl import Kubectl
from dev.manual import blocks_of, sections
from dev.processes import free_port
from dev.reader import Reader
from dev.servers import Valkey
from dev.tools import ROOT, program
from tests.e2e.resources import batch, eventually, in_worker, manifest, valkey_cli, wait_for, worker_pods
from tests.text import says

pytestmark = pytest.mark.own_installation

NAMESPACES = "towline", "shop", "argocd"  # as the manual names them


@pytest.fixture(scope="module")
def reader(cluster, tmp_path_factory):
    if cluster(
        "get", "--ignore-not-found", "crd/queues.towline.dev", *map("namespace/{}".format, NAMESPACES)
    ):
        pytest.exit(
            f"This cluster has Towline or one of {NAMESPACES}, which the tests delete. Name another.", 1
        )
    home = tmp_path_factory.mktemp("reader")
    kubeconfig = shutil.copy(cluster.kubeconfig, home / "kubeconfig")
    Kubectl(kubeconfig)("config", "set-context", "--current", "--namespace=shop")
    cluster("create", "namespace", "shop")
    try:
        with Reader(home, ROOT, program("kubectl"), program("helm"), KUBECONFIG=str(kubeconfig)) as reader:
            yield reader
    finally:
        everywhere = "crds,clusterroles,clusterrolebindings"
        cluster("delete", everywhere, "--selector=app.kubernetes.io/name=towline", "--wait=false")
        cluster("delete", "--ignore-not-found", "--filename", ROOT / "crds")
        cluster("delete", "--ignore-not-found", "--wait=false", "namespaces", *NAMESPACES)


@pytest.fixture(scope="module")
def shop(cluster, reader):
    return cluster.within("shop")


@pytest.fixture(scope="module")
def system(cluster):
    return cluster.within("towline")


def deploy(shop, *env):
    """Another environment rolls the pod, as a new image would."""
    mounts = [{"name": "code", "mountPath": "/app"}]
    worker = {"name": "worker", "image": "towline:dev", "env": env, "volumeMounts": mounts}
    pod = {"containers": [worker], "volumes": [{"name": "code", "configMap": {"name": "code"}}]}
    spec = {"app": "shop_jobs:app", "queues": ["billing", "reports", "imports"], "concurrency": 1}
    shop.apply(manifest("Queue", "billing", spec | {"template": {"spec": pod}}))


def invoices(name):
    return batch(
        name, {"job": "convert", "each": [{"currency": it} for it in ("EUR", "NOK", "EUR")]}, queue="billing"
    )


def manifest_in(section):
    return next(block.text for block in blocks_of(sections()[section]) if block.language == "yaml")


def enqueue(shop, *arguments):
    return json.loads(in_worker(shop, "billing", "towline", "enqueue", *arguments, "--json"))["id"]


def test_install_and_import_a_csv(reader, shop):
    assert "Succeeded" in reader.follow("docs/operations/install.md#build-the-image-and-install")[-1]
    assert "condition met" in reader.follow("examples/csv_import/README.md#import-a-csv")[-1]
    shop("delete", "queue/imports")
    # Its pods would take the next test's jobs, which have the same names and other arguments.
    eventually(lambda: not worker_pods(shop, "imports"), "the example's pods to go")


def test_a_batch_and_a_schedule_run(reader, shop):
    shop("create", "configmap", "code", "--from-file", Path(__file__).with_name("shop_jobs.py"))
    deploy(shop)
    shop.apply(manifest_in("docs/guides/batches.md#as-a-resource"))
    shop.apply(manifest_in("docs/guides/schedules.md#schedules"))
    wait_for(shop, "schedule/daily-report", "Ready")
    wait_for(shop, "queue/billing", "Ready")

    reader.follow("docs/guides/batches.md#as-a-resource")
    reader.follow("docs/guides/schedules.md#schedules")

    eventually(lambda: shop.get("schedule/daily-report")["status"].get("history"), "the run to end")
    assert "Succeeded" in reader.follow("docs/guides/schedules.md#history")[0]
    assert "Succeeded" in reader.follow("docs/guides/schedules.md#status")[0]


def test_find_why_a_batch_failed_then_fix_it_and_retry(reader, shop):
    def run(step, code=0):
        printed = step.run(code)
        assert "redis://" not in printed
        return printed

    shop.apply(invoices("invoices")), shop.apply(invoices("refunds"))
    run(*reader.steps("docs/guides/manifests.md#waiting-for-one"), code=1)
    section = "docs/operations/command-line.md#failed-jobs"
    look, retry_at_once, wait_for_pods, retry, wait = reader.steps(section)
    _, row = run(look).splitlines()
    run(retry_at_once), run(wait, code=1)

    assert "JobFailed" in reader.follow("docs/operations/troubleshooting.md#troubleshooting")[0]
    own = {"NAME": "refunds", "show ID": f"show {row.split()[0]}"}
    wait_for_other, show, raise_generation, wait_again = reader.steps(
        "docs/operations/troubleshooting.md#a-batch-or-a-chain-failed", own
    )
    run(wait_for_other, code=1)
    shown = run(show)
    assert "print(100 * RATES[currency])" in shown
    assert "batch/invoices" in shown

    deploy(shop, {"name": "FIXED", "value": "1"})
    run(raise_generation), run(wait_for_pods)
    assert run(retry).startswith("Retried batch/invoices")
    assert [says(run(step), "3 jobs: 3 succeeded") for step in (wait, wait_again)] == [True, True]
    assert json.loads(in_worker(shop, "billing", "towline", "failed", "list", "--json")) == []


def test_see_find_and_stop_jobs(reader, shop):
    shop.apply(
        batch("export", {"job": "export", "range": {"first": 1, "last": 1, "size": 1}}, queue="billing")
    )
    job_id = enqueue(shop, "send_receipt", '{"order": 4711}', "--queue=mail")
    eventually(lambda: "overlap:" in in_worker(shop, "billing", "towline", "status"), "the export's lock")
    reader.follow("docs/operations/command-line.md#what-is-going-on")
    shop("delete", "batch/export")

    enqueue(shop, "send_receipt", '{"order": 1}', "--queue=mail")
    own = {"0645a9c1e5c00b7d20c94f1e8a36d5b2": job_id, "purge mail": "purge --yes mail"}
    found, shown, _, purged = reader.follow("docs/operations/command-line.md#finding-and-stopping-jobs", own)
    assert (job_id in found, "4711" in shown, "1 job" in purged) == (True, True, True)


def test_a_wrong_count_is_repaired(reader, system):
    key = "towline:{shop}:queue:imports"
    stored = json.loads(valkey_cli(system, "get", key))
    valkey_cli(system, "set", key, json.dumps(stored | {"claimed": 1}))

    assert "imports" in reader.follow("docs/operations/command-line.md#checking-the-counts")[0]


def test_the_dashboard_opens_and_its_api_enqueues(reader, shop):
    reader.follow("docs/operations/dashboard.md#running-it-in-a-namespace")
    (step,) = reader.steps("docs/operations/dashboard.md#opening-it")
    dashboard = step.start()
    dashboard.wait_until(lambda: step.exchange.is_shown_by(dashboard.log.read_text()), "the link")

    reader.env["TOWLINE_DASHBOARD_TOKEN"] = dashboard.log.read_text().split("#token=")[1].strip()
    own = {"curl http://towline-dashboard/": "curl http://127.0.0.1:8383/"}
    assert '"created":true' in reader.follow("docs/guides/http-api.md#enqueueing-over-http", own)[0]
    dashboard.stop()
    wait_for(shop, "deployment/towline-dashboard", "Available")
    shop("delete", "--wait=false", "deployment/towline-dashboard")


def test_upgrade_and_go_to_three_pods_and_back(reader, system):
    reader.follow("docs/operations/install.md#upgrade", {"NEW": "dev"})
    own = {"valkey.replicas=3": "valkey.replicas=3,valkey.antiAffinity=preferred"}
    _, pods = reader.follow("docs/operations/high-availability.md#high-availability", own)
    assert (pods.count("primary"), pods.count("towline-valkey-")) == (1, 3)

    reader.follow("docs/operations/high-availability.md#looking-after-it")
    assert len(system.get("persistentvolumeclaims")["items"]) == 1


def test_monitoring_is_added(reader, system):
    kinds = [stand_in(kind) for kind in ("PodMonitor", "PrometheusRule")]
    for definition in kinds:
        system.apply(definition)
        wait_for(system, f"crd/{definition['metadata']['name']}", "Established")

    reader.follow("docs/operations/monitoring.md#monitoring")

    assert (
        len(system.get("podmonitors,prometheusrules", "--selector=release=kube-prometheus-stack")["items"])
        == 3
    )


def stand_in(kind):
    """For a CRD of the Prometheus Operator. Its label has it deleted at the end."""
    plural, group = f"{kind.lower()}s", "monitoring.coreos.com"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "labels": {"app.kubernetes.io/name": "towline"}},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


def test_the_namespace_moves_to_another_redis(reader, tmp_path):
    port = free_port()
    with Valkey(tmp_path) as target:
        own = {
            "dev imports": "dev billing",
            "6379 &": f"{port}:6379 &",
            "@localhost": f"@localhost:{port}",
            "rediss://admin:password@redis.example.com": target.url,
        }
        suspend, forward, *others = reader.steps("docs/operations/relocating.md#moving-to-another-redis", own)
        suspend.run()
        tunnel = forward.start()
        tunnel.wait_until(lambda: "Forwarding" in tunnel.log.read_text(), "the tunnel")
        for step in others:
            step.run()
        assert towline.App(target.url, "shop").pending_count("default") == 1

    assert "annotated" in reader.follow("docs/operations/relocating.md#if-the-secret-was-changed-first")[0]


def test_uninstall(reader, system, shop):
    system.helm("uninstall", "towline")

    reader.follow("docs/operations/install.md#uninstall")

    assert not shop("get", "--ignore-not-found", "secret/towline-redis", "namespace/towline")
    reader.follow("docs/operations/install.md#your-own-redis")
    assert "deleted" in shop("delete", "secret/towline-redis")


def test_install_without_a_release(reader, system, cluster):
    assert "created" in reader.follow("docs/operations/install.md#only-some-namespaces")[0]
    cluster("delete", "clusterroles", "towline-view", "towline-edit")
    reader.follow("docs/operations/gitops.md#installing-with-helm-template")
    wait_for(system, "deployment/towline-operator", "Available")
    wait_for(system, "pod/towline-valkey-0", "Ready")
    assert reader.follow("docs/operations/gitops.md#backups", {"NAMESPACE": "shop"}) == ["0\n"]

    cluster("create", "namespace", "argocd")
    cluster.within("argocd")("create", "configmap", "argocd-cm")
    reader.follow("docs/operations/gitops.md#argo-cd")
    assert len(cluster.within("argocd").get("configmap/argocd-cm")["data"]) == 4
