"""Redis as people bring it: behind TLS, or watched by Sentinel."""

import os
import signal
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import redis

import towline
from dev.processes import wait_until
from dev.servers import Sentinel, Valkey, private_ca
from dev.tools import program
from towline import Call
from towline.store import Store, run_sync
from towline.store.connection.address import check_untrusted, parse


async def test_tls_trusts_a_private_ca_and_no_stranger(tmp_path, monkeypatch):
    authority = private_ca(tmp_path, home_made=redis.VERSION >= (7,))
    with Valkey(tmp_path, tls=authority) as server:
        with pytest.raises(towline.RedisUnavailable, match="CERTIFICATE_VERIFY_FAILED"):
            await Store.open(server.tls_url, "shop", timeout=0).queues.statuses()

        monkeypatch.setenv("TOWLINE_CA", "\ufeff" + authority.pem.replace("\n", "\r\n"))
        app = towline.App(server.tls_url)
        app.enqueue(Call("sync"))
        await app.aenqueue(Call("async"))

        assert app.pending_count() == 2


@pytest.mark.parametrize("blocking", [True, False])
async def test_tls_refuses_a_certificate_for_another_host_unless_told_not_to_check(tmp_path, blocking):
    authority = private_ca(tmp_path, ["other.example"])
    with Valkey(tmp_path, tls=authority) as server:

        def statuses(query):
            address = parse(server.tls_url + query, authority.pem)
            return Store(address, "shop", blocking=blocking, timeout=0).queues.statuses()

        with pytest.raises(towline.RedisUnavailable, match="IP address mismatch"):
            await statuses("")
        assert await statuses("?ssl_check_hostname=false") == await statuses("?ssl_cert_reqs=none") == {}


@pytest.mark.parametrize(
    ("url", "ca", "cause"),
    [
        ("rediss://localhost", "/etc/ca.pem", "holds no certificate"),
        ("redis+sentinel://:secret@localhost", None, "cannot be read"),
        ("redis://:secret@localhost?replicas=some", None, "cannot be read"),
    ],
)
def test_a_wrong_setting_is_named_and_no_password(url, ca, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        Store.open(url, "shop", ca=ca)

    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "unix:///run/redis.sock",
        "rediss://db?ssl_keyfile=/etc/key",
        "rediss+sentinel://db/jobs?ssl_ca_path=/etc",
        "rediss://db?ssl%5Fcertfile=/etc/cert",
        "redis://db?socket_timeout=inf",
    ],
)
def test_a_secret_may_set_only_listed_options(url):
    check_untrusted("rediss://:secret@db/1?replicas=1&socket_timeout=0.5&ssl_check_hostname=false")
    with pytest.raises(ValueError, match="TOWLINE_URL"):
        check_untrusted(url)


def test_an_old_redis_is_told_what_is_needed(tmp_path):
    with Valkey(tmp_path, server=program("redis-server", "6.2.6")) as server:
        app = towline.App(server.url)
        with pytest.raises(towline.RedisError, match=r"Use Redis 7\.0 or newer"):
            app.enqueue(Call("any"))


@pytest.fixture
def pair(tmp_path):
    with ExitStack() as running:
        primary = running.enter_context(Valkey(tmp_path / "primary", repl_diskless_sync_delay=0))
        replica = running.enter_context(Valkey(tmp_path / "replica", replicaof=f"127.0.0.1 {primary.port}"))
        wait_until(lambda: redis.from_url(replica.url).info()["master_link_status"] == "up", "the replica")
        sentinel = running.enter_context(Sentinel(tmp_path / "sentinel", primary))
        wait_until(sentinel.can_fail_over, "Sentinel to know the replica")
        yield SimpleNamespace(primary=primary, replica=replica, sentinel=sentinel)


async def test_what_enqueue_acknowledged_survives_a_failover(pair):
    url = pair.sentinel.url.replace("://", f"://127.0.0.1:{pair.replica.port},")  # The first is no Sentinel.
    app = towline.App(url)
    app.enqueue(Call("sync"))
    await app.aenqueue(towline.Batch([Call("async")]))

    pair.primary.kill()
    wait_until(lambda: pair.sentinel.primary_port() == pair.replica.port, "the failover")

    assert app.pending_count() == await app.apending_count() == 2
    with pytest.raises(towline.OutcomeUnknown, match="0 of 1 replicas confirmed"):
        app.enqueue(Call("alone"))
    towline.App(url + "?replicas=0").enqueue(Call("accepted"))
    assert app.pending_count() == 4  # The repeats of the unconfirmed call added nothing.


def test_a_worker_leaves_a_deposed_primary_before_sentinel_demotes_it(pair):
    store = Store.open(pair.sentinel.url, "shop", blocking=True)
    run_sync(store.maintain())

    with redis.Redis("127.0.0.1", pair.sentinel.port) as sentinel:
        sentinel.execute_command("SENTINEL", "FAILOVER", "jobs")
    wait_until(
        lambda: run_sync(store.maintain()) or store.address.primary.port == pair.replica.port, "the move"
    )

    assert redis.from_url(pair.primary.url).info()["role"] == "master"
    pair.sentinel.kill()
    store.address.ask_again_at = 0
    run_sync(store.maintain())  # It can do without Sentinel.


def test_a_plain_url_waits_for_a_replica_if_the_server_insists_on_one(tmp_path):
    with (
        Valkey(tmp_path / "primary", repl_diskless_sync_delay=0, min_replicas_to_write=1) as primary,
        Valkey(tmp_path / "replica", replicaof=f"127.0.0.1 {primary.port}") as replica,
    ):
        admin = redis.from_url(primary.url)
        wait_until(lambda: admin.info()["min_slaves_good_slaves"], "the replica")
        store = Store.open(primary.url, "shop", blocking=True, timeout=0)
        run_sync(store.intake.enqueue([Call("confirmed")]))

        os.kill(replica.pid, signal.SIGSTOP)
        with pytest.raises(towline.OutcomeUnknown, match="0 of 1 replicas confirmed"):
            run_sync(store.intake.enqueue([Call("unconfirmed")]))

        admin.execute_command("ACL", "SETUSER", "default", "-wait")
        with pytest.raises(towline.OutcomeUnknown, match="refused to wait for a replica"):
            run_sync(store.intake.enqueue([Call("unconfirmed")]))


def test_sentinel_has_a_password_of_its_own(tmp_path, valkey):
    with Sentinel(tmp_path, valkey, password="p@ss") as sentinel:
        with pytest.raises(towline.RedisRefused, match="sentinel_password"):
            towline.App(sentinel.url, "sentinel").pending_count()

        assert towline.App(sentinel.url + "?sentinel_password=p%40ss", "sentinel").pending_count() == 0
