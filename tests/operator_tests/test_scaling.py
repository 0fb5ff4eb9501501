import secrets

from dev.resources import batch, queue
from dev.team import holding, pod_of
from towline.model.plans import Call, Route
from towline.store import FetchRequest, Store, run_sync
from towline_operator.cluster import Cluster
from towline_operator.controllers.waker import Waker
from towline_operator.desired.secret import secret
from towline_operator.tenants import Tenants

QUEUE = "queue/imports"
DEPLOYMENT = "deployment/imports-workers"
COST = "controller.kubernetes.io/pod-deletion-cost"


def autoscaled(name="imports", *, idle_seconds=1, **spec):
    return queue(name, concurrency=1, autoscale={"maxWorkers": 4, "idleSeconds": idle_seconds}, **spec)


def costs(team):
    pods = team.kubectl.get("pods")["items"]
    return {pod["metadata"]["name"]: int(pod["metadata"].get("annotations", {}).get(COST, 0)) for pod in pods}


def test_what_wakes_a_pool_and_what_does_not(team):
    names = ["new", "delayed", "orphaned", "one-by-one", "far-off", "paused"]
    team.apply(*map(autoscaled, names), autoscaled("suspended", suspend=True))
    assert holding(team.until_status("queue/new", "ScaledToZero", wantedWorkers=0)) == {"Ready"}
    team.until(
        "queue/suspended",
        lambda _: run_sync(team.store().queues.statuses(["suspended"]))["suspended"].suspended,
    )

    run_sync(team.store().queues.pause("paused"))
    team.enqueue(queue="paused")
    team.enqueue(queue="suspended")
    team.enqueue(queue="far-off", delay=3600)
    team.enqueue(3, queue="new")
    team.enqueue(queue="delayed", delay=1)
    team.enqueue(queue="orphaned")
    team.heartbeat("doomed", "", queue="orphaned", retry_after=1)
    team.claim("doomed", queue="orphaned")
    team.apply(batch("import", *[{"job": "noop"}] * 9, queue="one-by-one", parallelism=1))

    team.until_status("queue/new", "WorkersStarting", wantedWorkers=3)
    team.until_status("queue/delayed", wantedWorkers=1)
    team.until_status("queue/one-by-one", wantedWorkers=1)
    team.until_status("queue/orphaned", wantedWorkers=1, runningJobs=1, readyWorkers=0)
    team.until_status("queue/far-off", wantedWorkers=0, delayedJobs=1)
    team.until_status("queue/paused", "Paused", wantedWorkers=0, waitingJobs=1)
    team.until_status("queue/suspended", "Suspended", wantedWorkers=0, waitingJobs=1)
    assert team.get("deployment/new-workers")["spec"]["replicas"] == 3


def test_a_pool_shrinks_to_the_busy_pod_and_then_to_zero(team):
    team.apply(autoscaled())
    team.enqueue(3)
    deployment = team.until(DEPLOYMENT, lambda it: it["spec"]["replicas"] == 3)
    pods, revision, store = ["a", "b", "c"], team.revision(), team.store()
    team.apply(*(pod_of(deployment, pod) for pod in pods))
    team.kubectl("annotate", "pod/a", f"{COST}=5")  # From a scale-in at which it was busy.
    team.heartbeat("a", revision)
    assert holding(team.until_status(QUEUE, readyWorkers=1, wantedWorkers=3)) == {"Ready"}
    team.heartbeat("b", revision)
    team.heartbeat("c", revision)
    claims = {pod: team.claim(pod) for pod in pods}

    def finish(pod):
        run_sync(store.fetches.fetch(FetchRequest(pod, 2, succeeded=[claims[pod]])))

    finish("a")
    finish("c")
    team.until(DEPLOYMENT, lambda it: it["spec"]["replicas"] == 1)
    assert costs(team) == {"a": 0, "b": 1, "c": 0}

    finish("b")
    team.until_status(QUEUE, "ScaledToZero")
    assert team.get(DEPLOYMENT)["spec"] == deployment["spec"] | {"replicas": 0}


def test_scaling_in_by_hand_spares_the_busy_pod_too(team):
    team.apply(queue(numWorkers=2))
    deployment = team.until(DEPLOYMENT)
    team.apply(pod_of(deployment, "idle"), pod_of(deployment, "busy"))
    team.enqueue()
    team.heartbeat("busy", team.revision())
    team.claim("busy")

    team.kubectl("scale", QUEUE, "--replicas=1")

    team.until(DEPLOYMENT, lambda it: it["spec"]["replicas"] == 1)
    assert costs(team) == {"idle": 0, "busy": 1}


def test_while_redis_is_away_the_size_stays_and_edits_go_through(team):
    team.apply(autoscaled())
    team.enqueue(2)
    team.until_status(QUEUE, wantedWorkers=2)

    team.set_secret("memory://")
    team.edit(QUEUE, drainSeconds=7)

    team.until_status(QUEUE, "RedisSecretInvalid", wantedWorkers=2)
    assert "--drain-seconds=7" in team.get(DEPLOYMENT)["spec"]["template"]["spec"]["containers"][0]["args"]


async def test_a_pool_at_zero_is_looked_after_more_than_twice_a_second(valkey):
    namespace, cluster, woken = secrets.token_hex(4), Cluster(kube=None), []
    for cache, body in [
        (cluster.secrets, secret(namespace, valkey.url)),
        (cluster.queues, autoscaled() | {"status": {"wantedWorkers": 0}}),
    ]:
        cache.put(
            body
            | {"metadata": body["metadata"] | {"namespace": namespace, "uid": "1", "resourceVersion": "1"}}
        )
    waker = Waker(cluster, Tenants(cluster, None), woken.append)

    assert await waker.look(namespace, "") < 0.5
    assert woken == []
    await Store.open(valkey.url, namespace).intake.enqueue([Call("noop", route=Route("imports"))])
    await waker.look(namespace, "")
    assert woken == list(cluster.queues)
