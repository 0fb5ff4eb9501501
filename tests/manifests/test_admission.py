"""What a real API server makes of the CRDs."""

import secrets

import pytest
from pydantic import ValidationError

from dev.kubectl import CommandError
from dev.resources import batch, chain, external_queue, queue, schedule, template
from dev.tools import ROOT
from towline.manifests import KINDS, Batch, Queue, runs

RANGE = {"first": 1, "last": 9, "size": 2}


@pytest.fixture(scope="module", autouse=True)
def _crds(api_server):
    api_server.kubectl("apply", "--filename", ROOT / "crds")
    api_server.kubectl("wait", "--for=condition=Established", "--filename", ROOT / "crds")


@pytest.fixture
def kubectl(api_server):
    namespace = f"test-{secrets.token_hex(4)}"
    api_server.kubectl("create", "namespace", namespace)
    return api_server.kubectl.within(namespace)


@pytest.mark.parametrize(
    ("manifest", "complaint"),
    [
        (queue(numWorkers=-1), "spec.numWorkers"),
        (queue(processes=0), "spec.processes"),
        (queue(processes=9), "spec.processes: Invalid value: must not be more than concurrency"),
        (queue(recycle={"afterJobs": 0}), "spec.recycle.afterJobs"),
        (queue(recycle={"aboveMemory": "2GB"}), "spec.recycle.aboveMemory: Invalid value: must be a size"),
        (batch("b", {"job": "a", "timeoutSeconds": 0}), "spec.jobs[0].timeoutSeconds"),
        (batch(priority=101), "spec.priority"),
        (queue(commands={"a": {"argv": ["a"], "retryOnExitCodes": [1]}}), "needs tries above 1"),
        (queue(numWorker=2), 'unknown field "spec.numWorker"'),
        (queue(app="shop.jobs"), "spec.app"),
        (queue(queues=["a b"]), "spec.queues[0]"),
        (queue(windowStrategy="Eager"), "spec.windowStrategy"),
        (queue(template=template(name="app")), "must hold a container named worker"),
        (queue("q" * 64), "metadata.name"),
        (external_queue(template=template()), "spec.app: Invalid value: is required with a template"),
        (queue(autoscale={}), "spec.autoscale.maxWorkers"),
        (queue(autoscale={"minWorkers": 3, "maxWorkers": 2}), "must not be less than minWorkers"),
        (
            queue(autoscale={"maxWorkers": 2}, database={"secretName": "db"}),
            "must be 1 or more with database",
        ),
        (queue(database={"secretName": "postgresql://db"}), "spec.database.secretName"),
        (batch("b", {"job": "two words"}), "spec.jobs[0].job"),
        (batch("b", {"job": "a", "args": [1]}), "spec.jobs[0].args"),
        (batch("b", {"job": "a", "range": RANGE | {"size": 0}}), "spec.jobs[0].range.size"),
        (batch("b", {"job": "a", "range": RANGE | {"last": 0}}), "must not be less than first"),
        (batch("b", {"job": "a", "range": RANGE, "each": [{}]}), "cannot be combined with range"),
        (batch(parallelism=0), "spec.parallelism"),
        (batch(maxFailures=3), "needs allowFailures: true"),
        (batch("b", {"args": {}}), "give either job or chain"),
        (batch("b", {"chain": []}), "spec.jobs[0].chain"),
        (batch("b", {"chain": [{"job": "a"}], "each": [{}]}), "cannot be combined with range or each"),
        (batch("b", {"chain": [{"batch": {"jobs": []}}]}), "spec.jobs[0].chain[0].batch"),
        (batch(activeDeadlineSeconds=0), "spec.activeDeadlineSeconds"),
        (chain(steps=[]), "spec.steps"),
        (chain("c", {"job": "a", "batch": {"jobs": []}}), "give either job or batch"),
        (chain("c", {"batch": {"jobs": [], "parallelism": 0}}), "spec.steps[0].batch.parallelism"),
        (schedule(cron="@daily", everySeconds=5), "give either cron or everySeconds"),
        (schedule(everySeconds=None), "give either cron or everySeconds"),
        (schedule(everySeconds=0), "spec.everySeconds"),
        (schedule(run={}), "give exactly one of job, batch and chain"),
        (schedule(onOneServer=False, run={"batch": {"jobs": []}}), "can be false only with run.job"),
        (queue(commands={"two words": {"argv": ["true"]}}), "each name is a job's name"),
        (queue(commands={"report": {"argv": []}}), "spec.commands.report.argv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_manifest_is_refused_by_field(api_server, manifest, complaint):
    with pytest.raises(CommandError) as refusal:
        api_server.kubectl.apply(manifest, "--dry-run=server")

    assert complaint in str(refusal.value).replace('"object": ', "")
    if complaint != "metadata.name":  # Offline, the models refuse the same.
        (model,) = (kind for kind in KINDS if kind.__name__ == manifest["kind"])
        with pytest.raises(ValidationError):
            model.model_validate(manifest)


def seal(kubectl, name):
    kubectl("patch", name, "--subresource=status", "--type=merge", '--patch={"status": {"sealed": true}}')


def test_only_the_controls_of_a_sealed_batch_can_be_edited(kubectl):
    def job(value):
        return {"job": "a", "args": {"deep": [{"er": {"still": {"value": value}}}]}}

    original = {"jobs": [job(1)], "allowFailures": True, "maxFailures": 1, "finally": [job(1)]}
    edits = {
        "queue": "other",
        "jobs": [job(2)],
        "maxFailures": None,
        "allowFailures": False,
        "parallelism": 2,
        "then": [job(1)],
        "catch": [job(1)],
        "finally": [job(2)],
    }
    kubectl.apply(batch(**original))
    seal(kubectl, "batch/import")

    with pytest.raises(CommandError) as refusal:
        kubectl.apply(batch(**edits))
    kubectl.apply(batch(**original, cancel=True, retryGeneration=1))

    refused = [line for line in str(refusal.value).splitlines() if "cannot be changed" in line]
    assert {line.removeprefix("* spec.").partition(":")[0] for line in refused} == set(edits)


def test_the_largest_batch_fits_the_rules_budget(kubectl):
    jobs = [{"job": "a", "args": {"n": n}, "range": RANGE} for n in range(999)]
    jobs.append({"job": "b", "each": [{"n": n} for n in range(10_000)]})
    kubectl.apply(batch("b", *jobs), "--server-side")
    seal(kubectl, "batch/b")

    kubectl("patch", "batch/b", "--type=merge", '--patch={"spec": {"cancel": true}}')

    assert len(runs.plan_of(Batch.model_validate(kubectl.get("batch/b"))).members) == 10_999


def test_the_server_and_the_model_agree_on_defaults(kubectl):
    bare = {key: value for key, value in external_queue().items() if key != "spec"}
    kubectl.apply(bare)

    stored = kubectl.get("queue/imports")

    assert stored["spec"] == Queue.model_validate(bare).spec.to_json()
    assert stored["status"]["observedGeneration"] == -1  # With no status, kstatus would call it healthy.


def test_a_template_keeps_every_pod_field(kubectl):
    written = template(env=[{"name": "A", "value": "1"}], pod={"nodeSelector": {"disk": "ssd"}})
    kubectl.apply(queue(template=written))

    assert kubectl.get("queue/imports")["spec"]["template"]["spec"] == written["spec"]


def test_the_category_and_the_short_names_list_them(kubectl):
    kubectl.apply(queue())
    kubectl.apply(batch())

    table = kubectl("get", "towline")

    assert table.count("STATUS") == 2
    assert kubectl("get", "tq,tb", "--output=name").split() == [
        "queue.towline.dev/imports",
        "batch.towline.dev/import",
    ]
