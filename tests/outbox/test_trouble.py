"""Whatever is wrong with the database, the relay names it, says so once and keeps trying."""

import sys

import pytest
import sqlalchemy as sa

from dev.processes import free_port, wait_until
from tests.outbox.shop import MYSQL, POSTGRES, Shop, numbered, only_on
from towline import Call
from towline.outbox import relay, urls
from towline.outbox.picker import Picker
from towline.store import run_sync

PASSWORD = "hunter2"


@pytest.fixture
def start_relay(app, monkeypatch):
    monkeypatch.setattr(relay, "RETRY_PAUSE", 0.02)
    monkeypatch.setattr(relay, "FLEET_POLL_INTERVAL", 0.02)
    started = []

    def start(url):
        started.append(relay.Relay(url, app.client.blocking, retry_after=1, adaptive=True))
        started[-1].start()
        return started[-1]

    yield start
    for each in started:
        each.stop()


def trouble_of(relay):
    return wait_until(lambda: relay.trouble, "trouble", interval=0.01)


def changed(url, **parts):
    return sa.make_url(url).set(**parts).render_as_string(hide_password=False)


@pytest.mark.parametrize(
    ("url", "reason", "cure"),
    [
        ("", "DatabaseUrlInvalid", "postgresql://user:password@host/name"),
        ("host=127.0.0.1 password=hunter2", "DatabaseUrlInvalid", "is not of the form"),
        ("postgres://shop:hunter2/shop", "DatabaseUrlInvalid", "is not of the form"),
        ("postgres://shop:a@hunter2@{address}/shop", "DatabaseUrlInvalid", "%40"),
        ("redis://:hunter2@{address}", "DatabaseUrlInvalid", "does not start with postgresql://"),
        ("sqlite://", "DatabaseUrlInvalid", "names no file"),
        ("postgres://shop:hunter2@{address}/shop?colour=red", "DatabaseUrlInvalid", "colour"),
        ("mysql://shop:hunter2@{address}/shop?colour=red", "DatabaseUrlInvalid", "colour"),
        ("postgresql+pg8000://shop:hunter2@{address}/shop", "DatabaseDriverMissing", "pg8000"),
        ("postgresql+typo://shop:hunter2@{address}/shop", "DatabaseDriverMissing", "with postgresql://"),
        ("postgres://shop:hunter2@{address}/shop", "DatabaseUnreachable", "that the database is up"),
        ("postgres://shop@{address}/shop?password=hunter2", "DatabaseUnreachable", "that the database is up"),
        ("mysql://shop:hunter2@{address}/shop", "DatabaseUnreachable", "that the database is up"),
        ("sqlite:///{folder}/typo.db", "DatabaseUnreachable", "No such file"),
    ],
)
def test_a_bad_url_is_named_with_its_cure_and_no_password(start_relay, tmp_path, caplog, url, reason, cure):
    trouble = trouble_of(start_relay(url.format(address=f"127.0.0.1:{free_port()}", folder=tmp_path)))

    assert trouble.reason == reason
    assert cure in trouble.message
    assert PASSWORD not in trouble.message + caplog.text


@pytest.mark.parametrize(
    ("missing", "cure"), [(["sqlalchemy"], "towline[sql]"), (["psycopg", "psycopg2"], "psycopg[binary]")]
)
def test_a_missing_package_is_named(start_relay, monkeypatch, missing, cure):
    for module in missing:
        monkeypatch.setitem(sys.modules, module, None)

    trouble = trouble_of(start_relay(f"postgres://127.0.0.1:{free_port()}/shop"))

    assert trouble.reason == "DatabaseDriverMissing"
    assert cure in trouble.message


@pytest.mark.parametrize(
    ("scheme", "driver"),
    [
        ("postgres", "postgresql+psycopg"),
        ("postgresql", "postgresql+psycopg"),
        ("postgresql+asyncpg", "postgresql+psycopg"),
        ("postgresql+psycopg2", "postgresql+psycopg2"),
        ("mysql", "mysql+pymysql"),
        ("mysql+aiomysql", "mysql+pymysql"),
    ],
)
def test_a_url_as_a_secret_holds_it_gets_an_installed_driver(scheme, driver):
    url = urls.with_driver(urls.parse(f"{scheme}://shop:p%40ss@127.0.0.1/shop\n"))

    assert (url.drivername, url.password, url.database) == (driver, "p@ss", "shop")


@only_on(POSTGRES, MYSQL)
@pytest.mark.parametrize("wrong", ["password", "database"])
def test_a_wrong_password_or_name_is_told_from_an_outage(start_relay, new_database, wrong):
    url = changed(new_database(), **{wrong: "typo" if wrong == "database" else PASSWORD})

    trouble = trouble_of(start_relay(url))

    assert trouble.reason == "DatabaseRefused"
    assert sa.make_url(url).password not in trouble.message


def test_a_missing_table_is_logged_once_and_the_trouble_ends_with_it(app, shop, start_relay, caplog):
    shop.execute("DROP TABLE towline_outbox")
    running = start_relay(shop.url)
    assert trouble_of(running).reason == "DatabaseTableMissing"
    assert "towline sql schema" in running.trouble.message
    first = running.trouble
    wait_until(lambda: running.trouble is not first, "another try")

    Shop(app, shop.url).add(*numbered(1))

    wait_until(lambda: app.pending_count() == 1 and running.trouble is None, "the row to move")
    assert caplog.text.count("has no table towline_outbox") == 1


@only_on(POSTGRES)
def test_a_missing_privilege_shows_before_any_row_needs_it(shop, start_relay):
    shop.execute("REVOKE DELETE ON towline_outbox FROM CURRENT_USER")

    trouble = trouble_of(start_relay(shop.url))

    assert trouble.reason == "DatabaseFailing"
    assert "permission denied" in trouble.message


@only_on("sqlite")
def test_an_unforeseen_error_does_not_end_the_relay(app, shop, start_relay, monkeypatch):
    def fail(_):
        raise RuntimeError(PASSWORD)

    shop.add(*numbered(1))
    with monkeypatch.context() as patch:
        patch.setattr(Picker, "pick", fail)
        running = start_relay(shop.url)
        trouble = trouble_of(running)

    assert "RuntimeError" in trouble.message
    assert PASSWORD not in trouble.message
    wait_until(lambda: app.pending_count() == 1 and running.trouble is None, "the row to move")


@only_on(POSTGRES)
def test_a_statement_that_hangs_shows_as_a_stall(app, shop, start_relay, monkeypatch):
    monkeypatch.setattr(relay, "STALLED_AFTER", 0.1)
    shop.add(*numbered(1))
    with shop.engine.begin() as connection:
        connection.exec_driver_sql("LOCK TABLE towline_outbox")
        running = start_relay(shop.url)
        assert trouble_of(running).reason == "DatabaseStalled"

    wait_until(lambda: app.pending_count() == 1 and running.trouble is None, "the row to move")


@only_on(POSTGRES)
def test_the_relay_rides_out_an_outage(app, shop, server, start_relay):
    running = start_relay(shop.url)
    shop.add(*numbered(1))
    wait_until(lambda: shop.count() == 0, "the first row to move")

    server.stop()
    try:
        assert trouble_of(running).reason == "DatabaseUnreachable"
    finally:
        server.start()
    shop.add(*numbered(1))

    wait_until(lambda: app.pending_count() == 2 and running.trouble is None, "the second row to move")


def test_a_worker_without_its_database_says_so_and_runs_its_redis_jobs(
    app, start_worker, keyspace, namespace
):
    worker = start_worker(TOWLINE_DATABASE=f"postgres://shop:{PASSWORD}@127.0.0.1:{free_port()}/shop")
    app.enqueue(Call("note", b'{"what":7}'))

    def troubles():
        return [
            each.info.trouble
            for each in run_sync(app.client.blocking.workers.statuses())
            if each.info.trouble
        ]

    assert worker.wait_until(troubles, "its heartbeat")[0].reason == "DatabaseUnreachable"
    assert worker.wait_until(lambda: keyspace.client.lpop(f"{namespace}:ran"), "the job") == b"7"
    worker.stop()
    assert worker.wait() == 0
    assert PASSWORD not in worker.log.read_text()
