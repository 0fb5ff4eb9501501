"""Each test gets a namespace of its own. On Valkey it runs as that namespace's limited user."""

import secrets

import fakeredis
import pytest
import redis

import towline
from dev.servers import Valkey
from tests.runtime.keyspace import Keyspace
from towline.store import Store, run_sync


@pytest.fixture(scope="session")
def shared_valkey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tenants")
    (folder / "users.acl").touch()
    with Valkey(folder, aclfile=folder / "users.acl") as server:
        yield server


@pytest.fixture
def namespace():
    return f"test-{secrets.token_hex(4)}"


@pytest.fixture
def tenant_url(shared_valkey, namespace):
    admin = Store.open(shared_valkey.url, namespace, blocking=True)
    run_sync(admin.server.grant(namespace, "secret", namespace))
    run_sync(admin.close())
    return shared_valkey.url.replace("://", f"://{namespace}:secret@")


@pytest.fixture(params=["valkey", "memory"])
def url(request):
    return "memory://" if request.param == "memory" else request.getfixturevalue("tenant_url")


@pytest.fixture
def app(url, namespace):
    app = towline.App(url, namespace)
    yield app
    app.close()


@pytest.fixture
def keyspace(request, app, namespace):
    address = app.client.blocking.address
    if address.in_memory:
        return Keyspace(fakeredis.FakeRedis(server=address._server), namespace)
    return Keyspace(redis.Redis.from_url(request.getfixturevalue("shared_valkey").url), namespace)


@pytest.fixture
def ran():
    """What the jobs below did, in order."""
    return []


@pytest.fixture
def note(app, ran):
    @app.job
    def note(what: str | int):
        ran.append(what)

    return note


@pytest.fixture
def broken():
    """The names for which `step` fails. A test mends them before a retry."""
    return set()


@pytest.fixture
def step(app, ran, broken):
    @app.job
    def step(name: str):
        ran.append(name)
        if name in broken:
            raise RuntimeError(f"{name} broke")

    return step
