"""What becomes of a namespace's user and keys, and an operator that serves only some namespaces."""

import secrets

import pytest
import yaml

from dev.chart import CHART, IMAGE, Operator
from dev.resources import external_queue
from dev.team import eventually, holding, stopped
from towline.store import Store
from towline.store.server import KEYS_PER_STEP, OWNERSHIP_KEY
from towline_operator.desired.secret import with_credentials

QUEUE = "queue/imports"


@pytest.fixture
def admin(managed_valkey):
    with managed_valkey.client() as client:
        yield client


@pytest.fixture
def team_with_a_job(new_team):
    def create():
        team = new_team()
        team.apply(external_queue())
        team.until_status(QUEUE, "ExternalWorkers")
        team.enqueue()
        return team

    return create


def remains(admin, namespace):
    found = {
        "user": admin.acl_getuser(f"towline-{namespace}"),
        "keys": admin.keys(f"towline:{{{namespace}}}:*"),
        "ownership": admin.hget(OWNERSHIP_KEY, namespace),
    }
    return {part for part, there in found.items() if there}


def test_a_deleted_namespace_loses_its_user_and_keys_once_its_pods_are_gone(
    team_with_a_job, admin, managed_valkey
):
    draining, deleted = team_with_a_job(), team_with_a_job()
    admin.mset({f"towline:{{{deleted.namespace}}}:stray:{n}": "" for n in range(3 * KEYS_PER_STEP)})
    admin.move(f"towline:{{{deleted.namespace}}}:stray:0", 1)
    admin.set(neighbour := f"towline:{{{deleted.namespace}-too}}:format", "")

    draining.begin_deletion()
    deleted.begin_deletion()
    deleted.finish_deletion()

    eventually(lambda: not remains(admin, deleted.namespace), "its user and keys to go")
    assert remains(admin, draining.namespace) == {"user", "keys", "ownership"}
    assert admin.exists(neighbour)
    assert "db1" not in admin.info("keyspace")
    assert deleted.namespace not in (managed_valkey.log.parent / "users.acl").read_text()
    draining.finish_deletion()
    eventually(lambda: not remains(admin, draining.namespace), "the other's to go")


def test_what_happened_while_the_operator_was_down_is_made_up_for(team_with_a_job, operator, admin):
    emptied, foreign, deleted, reborn = (team_with_a_job() for _ in range(4))

    with stopped(operator):
        emptied.kubectl("delete", "towline,secrets", "--all")
        admin.hset(OWNERSHIP_KEY, foreign.namespace, "another-cluster/towline its-uid")
        for team in (foreign, deleted, reborn):
            team.begin_deletion()
            team.finish_deletion()
        reborn.kubectl("create", "namespace", reborn.namespace)
        reborn.apply(external_queue())

    assert reborn.until_status(QUEUE, "ExternalWorkers")["status"]["waitingJobs"] == 0
    eventually(lambda: not remains(admin, deleted.namespace), "its user and keys to go")
    assert (
        remains(admin, foreign.namespace)
        == remains(admin, emptied.namespace)
        == {"user", "keys", "ownership"}
    )


def test_another_installations_jobs_pass_only_to_a_namespace_with_its_secret(team_with_a_job, admin):
    team = team_with_a_job()
    backup = team.environment()["TOWLINE_URL"]
    admin.hset(OWNERSHIP_KEY, team.namespace, "old-cluster/towline old-uid")

    team.kubectl("delete", "secret/towline-redis", "--wait=false")
    assert holding(team.until_status(QUEUE, "RedisNamespaceTaken")) == {"Stalled"}

    team.set_secret(backup)
    team.until_status(QUEUE, "ExternalWorkers", waitingJobs=1)
    assert "old" not in admin.hget(OWNERSHIP_KEY, team.namespace)


async def test_a_leader_that_slept_through_a_new_ownership_removes_no_key(managed_valkey, admin, monkeypatch):
    namespace = secrets.token_hex(4)
    server = Store.open(
        with_credentials(managed_valkey.url, "default", managed_valkey.password), namespace
    ).server
    await server.record_ownership(namespace, "old", replacing="")
    admin.set(f"towline:{{{namespace}}}:format", "")

    async def ownership_as_it_was(_):
        assert await server.record_ownership(namespace, "new", replacing="old")
        return "old"

    monkeypatch.setattr(server, "ownership", ownership_as_it_was)
    await server.evict("nobody", namespace, "old")

    assert remains(admin, namespace) == {"keys", "ownership"}


def test_with_namespaced_rights_it_serves_the_named_and_outlives_their_deletion(
    api_server, operator, managed_valkey, new_team, tmp_path
):
    system, kept, deleted, other = (new_team() for _ in range(4))
    watched = f"{kept.namespace},{deleted.namespace}"
    values = *IMAGE, f"--set=watchNamespaces={{{watched}}}", "--show-only=templates/rbac.yaml"
    rights = system.kubectl.helm("template", "towline", CHART, *values)
    for team in (system, kept, deleted):
        team.apply(
            *(it for it in yaml.safe_load_all(rights) if it["metadata"]["namespace"] == team.namespace)
        )
    kubeconfig = api_server.kubeconfig_for("towline-operator", system.namespace)
    settings = {"NAMESPACE": system.namespace, "WATCH": f"{watched},never-created"}

    with stopped(operator), Operator(kubeconfig, tmp_path, managed_valkey, **settings) as limited:
        for team in (other, kept, deleted):
            team.apply(external_queue())
        deleted.until_status(QUEUE, "ExternalWorkers")

        deleted.begin_deletion()
        deleted.finish_deletion()
        eventually(lambda: f"{deleted.namespace} is missing" in limited.log.read_text(), "it to notice")

        kept.edit(QUEUE, suspend=True)
        kept.until_status(QUEUE, "Suspended")
        assert other.get(QUEUE)["status"]["observedGeneration"] == -1
    assert "Traceback" not in limited.log.read_text()
