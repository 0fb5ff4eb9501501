import os
import socket
from urllib.parse import urlsplit

import redis

from dev.processes import free_port
from dev.resources import batch, external_queue, queue
from dev.servers import Sentinel, Valkey, private_ca
from dev.team import eventually, holding, ready
from tests.operator_tests.test_batch import record
from towline.errors import RedisRefused
from towline.store import Store, run_sync

QUEUE = "queue/imports"


def can_read(url, namespace):
    try:
        run_sync(Store.open(url, namespace, blocking=True).queues.statuses())
    except RedisRefused:
        return False
    return True


def test_each_namespace_gets_a_user_that_reaches_only_its_own_jobs(new_team, operator, managed_valkey):
    ours, theirs = new_team(), new_team()
    ours.apply(external_queue())
    ours.until_status(QUEUE, "ExternalWorkers")
    url = ours.environment()["TOWLINE_URL"]

    assert ours.environment()["TOWLINE_NAMESPACE"] == ours.namespace
    assert can_read(url, ours.namespace)
    assert not can_read(url, theirs.namespace)

    ours.set_secret(url, theirs.namespace)
    ours.until_status(QUEUE, "RedisSecretInvalid")
    assert not can_read(url, theirs.namespace)
    assert theirs.get("secret/towline-redis") is None
    assert urlsplit(url).password not in operator.log.read_text()
    assert managed_valkey.password not in operator.log.read_text()


def test_editing_or_deleting_the_secret_rotates_the_password_and_rolls_the_pods(team):
    team.apply(queue())
    team.until_status(QUEUE, "WorkersStarting")
    first_url, first_revision = team.environment()["TOWLINE_URL"], team.revision()
    second_url = first_url.replace(urlsplit(first_url).password, "chosen")

    team.set_secret(second_url)
    eventually(lambda: can_read(second_url, team.namespace), "the new password")
    assert not can_read(first_url, team.namespace)
    eventually(lambda: team.revision() != first_revision, "a rollout")

    team.kubectl("delete", "secret/towline-redis", "--wait=false")
    eventually(lambda: can_read(team.environment()["TOWLINE_URL"], team.namespace), "a generated password")
    assert not can_read(second_url, team.namespace)


def test_a_user_that_redis_lost_is_granted_again(team, managed_valkey):
    team.apply(external_queue())
    team.until_status(QUEUE, "ExternalWorkers")
    url = team.environment()["TOWLINE_URL"]

    with managed_valkey.client() as client:
        assert client.acl_deluser(urlsplit(url).username) == 1

    eventually(lambda: can_read(url, team.namespace), "the user")


def test_each_trouble_with_redis_has_its_reason_and_shows_no_password(team, operator, tmp_path):
    options = {"requirepass": "right-sesame", "maxmemory": "64mb", "maxmemory_policy": "allkeys-lru"}
    os.mkfifo(tmp_path / "fifo")
    with Valkey(tmp_path / "own", **options) as own:
        troubles = [
            (f"redis://:sesame@127.0.0.1:{free_port()}", "RedisUnreachable", "Reconciling"),
            ("memory://", "RedisSecretInvalid", "Stalled"),
            (f"redis://127.0.0.1:{own.port}", "RedisPasswordRefused", "Stalled"),
            (f"rediss://127.0.0.1:{own.port}?ssl_ca_certs={tmp_path}/fifo", "RedisSecretInvalid", "Stalled"),
            (f"redis://:wrong-sesame@127.0.0.1:{own.port}", "RedisPasswordRefused", "Stalled"),
            ("redis://:ses/ame-sesame@127.0.0.1:1", "RedisSecretInvalid", "Stalled"),
            (f"redis://:right-sesame@127.0.0.1:{own.port}", "RedisEvictsKeys", "Stalled"),
        ]
        for url, reason, condition in troubles:
            team.set_secret(url)
            team.apply(external_queue())
            assert holding(team.until_status(QUEUE, reason)) == {condition}

        with redis.Redis("127.0.0.1", own.port, password="right-sesame") as admin:
            admin.config_set("maxmemory-policy", "volatile-lru")
        team.until(
            QUEUE, lambda it: "volatile-lru, so it deletes the keys with a TTL" in ready(it)["message"]
        )

    assert "sesame" not in team.kubectl("get", "queues,events", "--output=yaml") + operator.log.read_text()


def test_a_redis_that_answers_only_reads_is_not_ready(team, tmp_path):
    with Valkey(tmp_path / "own") as own:
        team.set_secret(own.url)
        team.apply(external_queue())
        team.until_status(QUEUE, "ExternalWorkers")

        redis.from_url(own.url).config_set("min-replicas-to-write", 1)

        assert "NOREPLICAS" in ready(team.until_status(QUEUE, "RedisUnreachable"))["message"]


def test_tls_needs_the_private_ca_in_the_secret(team, tmp_path):
    authority = private_ca(tmp_path, home_made=True)
    with Valkey(tmp_path / "own", tls=authority) as own:
        team.set_secret(own.tls_url)
        team.apply(external_queue())
        assert "CERTIFICATE_VERIFY_FAILED" in ready(team.until_status(QUEUE, "RedisUnreachable"))["message"]

        team.set_secret(own.tls_url, TOWLINE_CA="ca.pem")
        assert "TOWLINE_CA" in ready(team.until_status(QUEUE, "RedisSecretInvalid"))["message"]

        team.set_secret(own.tls_url, TOWLINE_CA=authority.pem)
        team.apply(batch("import", record("over-tls", "ran")))
        with team.worker("worker", "jobs:app", "--queue=imports"):
            team.until_status("batch/import", "Complete")


def test_a_batch_is_followed_across_a_failover_by_sentinel(team, tmp_path):
    with (
        Valkey(tmp_path / "primary", repl_diskless_sync_delay=0) as primary,
        Valkey(tmp_path / "replica", replicaof=f"127.0.0.1 {primary.port}") as replica,
    ):
        eventually(lambda: redis.from_url(replica.url).info()["master_link_status"] == "up", "the replica")
        with Sentinel(tmp_path / "sentinel", primary) as sentinel:
            eventually(sentinel.can_fail_over, "Sentinel to know the replica")
            team.set_secret(sentinel.url)
            team.apply(external_queue(), batch("import", record("failed-over", "ran")))
            team.until_status("batch/import", "Running")

            primary.kill()

            with team.worker("worker", "jobs:app", "--queue=imports"):
                team.until_status("batch/import", "Complete")


def test_a_batch_rides_out_an_outage(team, tmp_path):
    with Valkey(tmp_path / "own", appendonly="yes") as own:
        team.set_secret(own.url)
        team.apply(external_queue(), batch())
        run = team.until_status("batch/import", "Running")["status"]["run"]

        own.stop()
        away = team.until_status("batch/import", "RedisUnreachable", pendingJobs=1)
        own.start()

        assert holding(away) == {"Reconciling"}
        assert str(own.port) in ready(away)["message"]
        team.until_status("batch/import", "Running", run=run, pendingJobs=1)


def test_a_redis_that_hangs_delays_no_other_namespace(new_team):
    stuck, other = new_team(), new_team()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        stuck.set_secret(f"redis://127.0.0.1:{silent.getsockname()[1]}")
        stuck.apply(external_queue(), *(batch(f"stuck-{number}") for number in range(80)))

        other.apply(batch(jobs=[]))
        other.until_status("batch/import", "Complete")

        assert any(not each["status"]["conditions"] for each in stuck.kubectl.get("batches")["items"])
