"""The namespaces of the teams that use a real operator process."""

import base64
import json
import secrets
from contextlib import contextmanager

import redis

from dev.kubectl import true_conditions
from dev.processes import Process, wait_until
from dev.tools import ROOT, script
from towline.model.plans import Call, Route
from towline.model.records import WorkerInfo
from towline.store import FetchRequest, Store, run_sync

PATHS = {
    "namespace": "/api/v1/namespaces/",
    "pod": "/api/v1/namespaces/{}/pods/",
    "secret": "/api/v1/namespaces/{}/secrets/",
    "deployment": "/apis/apps/v1/namespaces/{}/deployments/",
    "poddisruptionbudget": "/apis/policy/v1/namespaces/{}/poddisruptionbudgets/",
    "batch": "/apis/towline.dev/v1alpha1/namespaces/{}/batches/",
    "chain": "/apis/towline.dev/v1alpha1/namespaces/{}/chains/",
    "queue": "/apis/towline.dev/v1alpha1/namespaces/{}/queues/",
    "schedule": "/apis/towline.dev/v1alpha1/namespaces/{}/schedules/",
}


@contextmanager
def stopped(process):
    process.stop()
    try:
        yield
    finally:
        process.start()


def eventually(check, what):
    return wait_until(check, what, timeout=30)


def is_refused(url):
    try:
        with redis.Redis.from_url(url, socket_timeout=1) as client:
            return not client.ping()
    except redis.RedisError as error:
        return isinstance(error, redis.AuthenticationError)


def ready(resource):
    conditions = resource["status"]["conditions"]
    return next((condition for condition in conditions if condition["type"] == "Ready"), {})


def pod_of(deployment, name):
    template = deployment["spec"]["template"]
    return {"apiVersion": "v1", "kind": "Pod", **template, "metadata": template["metadata"] | {"name": name}}


def holding(resource):
    return set(true_conditions(resource))


class Team:
    def __init__(self, api_server, folder):
        self.namespace = f"team-{secrets.token_hex(4)}"
        self.folder = folder
        self._api_server = api_server
        self.kubectl = api_server.kubectl.within(self.namespace)
        self.kubectl("create", "namespace", self.namespace)

    def apply(self, *manifests):
        self.kubectl.apply("\n".join(map(json.dumps, manifests)))

    def get(self, name):
        """Tests poll this, so it starts no kubectl."""
        kind, _, name = name.partition("/")
        return self._api_server.get(PATHS[kind].format(self.namespace) + name)

    def patch(self, name, patch, *flags):
        self.kubectl("patch", name, "--type=merge", f"--patch={json.dumps(patch)}", *flags)

    def edit(self, name, **spec):
        self.patch(name, {"spec": spec})

    def until(self, name, check=bool):
        """Wait until the object exists and passes the check, and return it."""
        found = None

        def passing():
            nonlocal found
            found = self.get(name)
            return found if found and check(found) else None

        try:
            return eventually(passing, name)
        except TimeoutError as error:
            error.add_note(json.dumps((found or {}).get("status")))
            raise

    def until_status(self, name, reason=None, **fields):
        """Wait until the status describes the current spec, with this reason and these fields."""

        def matches(resource):
            status = resource["status"]
            current = status["observedGeneration"] == resource["metadata"]["generation"]
            return (
                current and reason in (None, ready(resource)["reason"]) and fields.items() <= status.items()
            )

        return self.until(name, matches)

    def events(self, name):
        listed = self.kubectl.get("events", f"--field-selector=involvedObject.name={name}")["items"]
        return [(event["type"], event["reason"]) for event in listed]

    def environment(self):
        """The operator writes the Secret a moment before it makes the user."""
        secret = self.until("secret/towline-redis")
        found = {name: base64.b64decode(value).decode() for name, value in secret["data"].items()}
        if any(each["manager"] == "towline" for each in secret["metadata"]["managedFields"]):
            eventually(lambda: not is_refused(found["TOWLINE_URL"]), "the namespace's user")
        return found

    def set_secret(self, url, namespace=None, **more):
        data = {"TOWLINE_URL": url, "TOWLINE_NAMESPACE": self.namespace if namespace is None else namespace}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "towline-redis"}}
        self.apply(secret | {"stringData": data | more})

    def store(self):
        environment = self.environment()
        return Store.open(environment["TOWLINE_URL"], environment["TOWLINE_NAMESPACE"], blocking=True)

    def group(self, run):
        return run_sync(self.store().groups.statuses([run])).get(run)

    def worker(self, *arguments):
        env = self.environment() | {"PYTHONPATH": str(ROOT / "tests/operator_tests")}
        return Process(
            [script("towline"), *arguments], log=self.folder / "worker.log", env=env, cwd=self.folder
        )

    def revision(self, queue="imports"):
        deployment = self.until(f"deployment/{queue}-workers")
        return deployment["spec"]["template"]["metadata"]["labels"]["towline.dev/revision"]

    def heartbeat(self, pod, revision, *, queue="imports", retry_after=60, **said):
        """Speak for a worker pod, since this cluster has no node to run one."""
        info = WorkerInfo(pod, (queue,), pool=queue, revision=revision, **said)
        run_sync(self.store().workers.heartbeat(pod, info, retry_after, joining=True))

    def enqueue(self, count=1, *, queue="imports", **route):
        run_sync(self.store().intake.enqueue([Call("noop", route=Route(queue, **route))] * count))

    def claim(self, pod, *, queue="imports"):
        (claim,) = run_sync(self.store().fetches.fetch(FetchRequest(pod, 1, queues=[queue], wanted=1))).claims
        return claim

    def begin_deletion(self):
        """With the next, what the namespace controller would do if this cluster had one."""
        self.kubectl("delete", "towline,deployments,rolebindings", "--all", "--wait=false")
        self.kubectl("delete", "namespace", self.namespace, "--wait=false")
        self.kubectl("delete", "secrets", "--all", "--wait=false")

    def finish_deletion(self):
        emptied = self.get(f"namespace/{self.namespace}") | {"spec": {"finalizers": []}}
        path = f"/api/v1/namespaces/{self.namespace}/finalize"
        self.kubectl("replace", f"--raw={path}", "--filename=-", stdin=json.dumps(emptied))

    def journal(self, name):
        path = self.folder / name
        return path.read_text().split() if path.exists() else []
