"""Each test gets a database and a namespace of its own. `shop` runs it on all three kinds of database."""

import contextlib
from pathlib import Path

import pytest
import redis

import towline
from dev.databases import MySql, Postgres
from dev.keyspace import Keyspace
from dev.processes import Process
from dev.tools import script
from tests.outbox.shop import DATABASES, Shop
from tests.runtime.conftest import namespace, note, ran, shared_valkey, tenant_url

__all__ = ["namespace", "note", "ran", "shared_valkey", "tenant_url"]


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def mysql():
    with MySql() as server:
        yield server


@pytest.fixture
def app(tenant_url, namespace):
    app = towline.App(tenant_url, namespace)
    yield app
    app.close()


@pytest.fixture
def keyspace(shared_valkey, namespace):
    with redis.Redis.from_url(shared_valkey.url) as client:
        yield Keyspace(client, namespace)


@pytest.fixture(params=DATABASES)
def backend(request):
    return request.param


@pytest.fixture
def server(request, backend):
    return None if backend == "sqlite" else request.getfixturevalue(backend)


@pytest.fixture
def new_database(server, tmp_path):
    """Makes an empty one, and returns its URL."""
    files = (f"sqlite:///{tmp_path}/shop-{number}.db" for number in range(100))
    return server.new_database if server else lambda: next(files)


@pytest.fixture
def shop(app, new_database):
    with contextlib.closing(Shop(app, new_database())) as shop:
        yield shop


@pytest.fixture
def start_worker(tenant_url, namespace, shared_valkey, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(*options, app="jobs:app", cwd=Path(__file__).parent, **env):
            env |= {
                "TOWLINE_URL": tenant_url,
                "TOWLINE_NAMESPACE": namespace,
                "WITNESS_URL": shared_valkey.url,
            }
            argv = [script("towline"), "worker", app, *options]
            return stack.enter_context(Process(argv, log=tmp_path / "log", env=env, cwd=cwd))

        yield start
    print((tmp_path / "log").read_text())
